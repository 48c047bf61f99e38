// What a verb's file needs of the command line. Only verb.cc pays for compiling CLI11.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming): the library's name
class App;
}

namespace rewarp {

constexpr std::uint64_t kLongestSeconds = 1'000'000;

// As a flag takes them: "10" or "0.5".
std::string formatSeconds(std::chrono::nanoseconds time);

struct Interval {
  std::uint64_t first = 0;
  std::uint64_t last = UINT64_MAX;
};

// Each call ties an argument to a variable, which must outlive the parsing. A name without dashes is positional.
class Arguments {
 public:
  Arguments(CLI::App& app, std::vector<std::string>& words) : app_(app), words_(words) {}

  void flag(const std::string& name, bool& target, const std::string& help);
  void required(const std::string& name, std::string& target, const std::string& help);
  void required(const std::string& name, std::vector<std::string>& target, const std::string& help);
  void optional(const std::string& name, std::vector<std::string>& target, const std::string& help);
  void text(const std::string& name, std::optional<std::string>& target, const std::string& help);
  // These two may be given again and again. `take` is called in the order of the command line.
  void list(const std::string& name, std::vector<std::string>& target, const std::string& help);
  void each(const std::string& name, const std::function<void(const std::string&)>& take, const std::string& help);
  // For a habit that CLI11 cannot take, such as gdb's -ex.
  void spell(const std::string& habit, const std::string& name);
  void choice(const std::string& name, std::optional<std::string>& target, const std::vector<std::string>& words,
              const std::string& help);
  void number(const std::string& name, std::optional<std::uint64_t>& target, const std::string& help,
              std::uint64_t largest = UINT64_MAX);
  // May have a fraction.
  void seconds(const std::string& name, std::optional<std::chrono::nanoseconds>& target, const std::string& help,
               double fewest = 0.001);
  // May end in K, M, G or T.
  void bytes(const std::string& name, std::optional<std::uint64_t>& target, const std::string& help);
  // FIRST-LAST, FIRST- or ONE.
  void range(const std::string& name, std::optional<Interval>& target, const std::string& help);
  // From the first word that is no option, or from `--`, to the end. It must be declared last.
  void command(std::vector<std::string>& target, const std::string& help);
  // All that follows `--`, if that is there.
  void commandAfterDashes(std::vector<std::string>& target, const std::string& help);

 private:
  CLI::App& app_;
  std::vector<std::string>& words_;
};

class Verb {
 public:
  virtual ~Verb() = default;
  virtual void declare(Arguments& arguments) = 0;
  // Returns the command's status. `commandLine` is main's own.
  virtual int run(char** commandLine) = 0;
};

struct VerbEntry {
  const char* name;
  const char* help;
  Verb& verb;
};

// One file under verbs/ for each.
VerbEntry recordVerb();
VerbEntry replayVerb();
VerbEntry fuzzVerb();
VerbEntry checkVerb();
VerbEntry diffVerb();
VerbEntry debugVerb();
VerbEntry dapVerb();
VerbEntry exportVerb();
VerbEntry infoVerb();
VerbEntry dumpVerb();
VerbEntry doctorVerb();
VerbEntry recoverVerb();
VerbEntry reportVerb();
VerbEntry baselineVerb();
VerbEntry trimVerb();

// The verb that the command line chose, with its arguments filled in; null if help or the version was printed instead.
// Throws Status::Usage.
Verb* parseCommandLine(int count, char** words, const std::vector<VerbEntry>& verbs);

}  // namespace rewarp
