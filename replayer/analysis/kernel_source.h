#pragma once

#include <optional>
#include <span>

#include "replayer/analysis/edit.h"
#include "replayer/analysis/source_outline.h"
#include "replayer/analysis/sources.h"
#include "replayer/core/observation.h"

namespace rewarp {

// The frames that are in the program's own files, outermost first.
DeviceStack ownFramesOf(const DeviceStack& stack);
// The innermost of those, or else just the innermost.
SourceLine ownLineOf(const DeviceStack& stack);
// Of two places in one kernel: whether the first stands before the second, in the function where their stacks part.
bool standsBefore(const DeviceStack& a, const DeviceStack& b);

// Answers where in a kernel's source a barrier or fence can go, so that it comes between two accesses.
//
// A stack becomes a route: the statements that enclose the access, from the kernel's body down through each call. Two
// routes start alike and then part. What comes between them goes into the last list of statements that they share, and
// so stays out of the branches and inner loops that hold only one of the two. A barrier also needs all threads to reach
// it. They do inside a statement that already has a barrier, or whose condition the engine found to be the same for
// all.
//
// With no source file on this machine, routes are empty and there are no places.
class KernelSource {
 public:
  using Statement = SourceOutline::Statement;

  struct Step {
    const SourceOutline* outline = nullptr;
    const Statement* statement = nullptr;

    bool operator==(const Step&) const = default;
  };
  using Route = std::vector<Step>;

  // Beside a statement.
  struct Place {
    Step step;
    bool isAfter = false;
    bool needsBraces = false;

    bool operator==(const Place&) const = default;
    SourceLine line() const;
    // Such as "before scale.cu:12".
    std::string describe() const;
    // None if the change cannot be told by a line and some of its text.
    std::optional<Edit> edit(const std::string& code) const;
  };

  // Whose threads must all come to a place: those of a warp, those of a block, or none.
  using Group = std::optional<Level>;

  static std::size_t sharedLength(const Route& a, const Route& b);

  // Those of all launches that later questions are about. They must outlive it.
  void addLandmarks(std::span<const Landmark> landmarks);
  const std::vector<const Landmark*>& landmarks() const { return landmarks_; }
  const SourceOutline& outlineOf(const std::string& file);

  // Empty unless the source has each of the program's own frames, and the kernel is one of them.
  Route routeTo(const DeviceStack& stack);
  // For `from` and then `to` in one turn of their loops. The nearest to `to` is first.
  std::vector<Place> placesBetween(const Route& from, const Route& to, Group group);
  // For `to` in a later turn of the loop at that index of both routes.
  std::vector<Place> placesAcrossTurns(const Route& from, const Route& to, std::size_t loop) const;
  // Those in the lists below that index of the route, as far as they are in the same function: behind the route's own
  // statements, or ahead of them. The nearest are first.
  std::vector<Place> placesBehind(const Route& route, std::size_t index, Level group);
  std::vector<Place> placesAhead(const Route& route, std::size_t index, Level group);
  // The first place on the way down the route from that index.
  std::vector<Place> placesWithin(const Route& route, std::size_t index, Group group);
  // The index of the innermost loop around both whose turns the whole group takes together.
  std::optional<std::size_t> loopAround(const Route& a, const Route& b, Level group);
  // Whether a barrier for the group ran inside the statement at that index.
  bool holdsBarrier(const Route& route, std::size_t index, Level group);

 private:
  // Their indices, innermost first.
  std::vector<std::size_t> listsBelow(const Route& route, std::size_t index, Level group);
  bool hasPartingHead(const SourceOutline& outline, const Statement& statement, Level group) const;
  bool isLeftBySome(const SourceOutline& outline, const Statement& statement, Statement::Kind jump, Level group,
                    bool hasParted) const;
  // Whether the group stays together from the kernel's start into the statement at that index.
  bool staysTogether(const Route& route, std::size_t index, Group group);

  Sources sources_{{}};
  std::map<std::string, SourceOutline> outlines_;
  std::vector<const Landmark*> landmarks_;
  std::optional<std::vector<std::pair<Landmark::Kind, Route>>> barriers_;  // made on first use
};

}  // namespace rewarp
