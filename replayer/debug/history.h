#pragma once

#include "replayer/core/worker.h"
#include "replayer/debug/protocol.h"

namespace rewarp::debug {

// One replay that can be moved to any moment, forwards or backwards. As in rr, nothing is ever undone: going back is
// going forward again from an earlier checkpoint, which works because the replay is the same each time.
//
// The replay runs in another process, a replay server. A checkpoint is a fork of that server which stands still. To
// restart from it, it is forked again, so it can be used any number of times. An engine that cannot fork has only the
// start to go back to. A reverse search runs the stretch since the last checkpoint and keeps its last hit; if there is
// none, it takes the stretch before.
//
// On a GPU, a search that needs a launch's threads hands that launch to the CPU engine, and so does every run from then
// on. Its instructions are new moments, so all later moments change their numbers.
//
// Checkpoints are taken as the replay runs, as often as costs a tenth of the time, and thinned out with their distance
// from the user. This process holds no replay, so it outlives a server that crashes, and starts another.
class History {
 public:
  // The user pressed Ctrl-C. The replay stands wherever it had got to.
  struct Interrupted {};

  // `wantsPause` is asked now and then while the replay moves, and may interrupt it as Ctrl-C does.
  History(Job job, std::vector<std::string> sourceFolders, std::size_t mostCheckpoints,
          std::function<bool()> wantsPause = {});

  const Capabilities& engine() const { return start_.job->replayOptions.capabilities(); }
  std::size_t handOverCount() const { return start_.job->request.schedule.handOvers.size(); }
  // The last stop that the replay came to.
  const Stop& stop() { return active().stop; }
  Moment now() { return stop().moment; }
  Answer ask(const Query& query);

  // To the first hit or the end.
  Stop runOn(Search search);
  // The last hits before that moment. The replay is left anywhere.
  std::vector<Hit> findLast(Search search, Moment before);
  void seek(Moment moment);
  // Throws Interrupted if the user has asked for that.
  void checkInterrupt() const;

  void takeCheckpoint();
  std::vector<Moment> checkpoints() const;

 private:
  struct Connection {
    std::unique_ptr<Worker> worker;  // unless it is a fork
    Descriptor forked;
    Stop stop;

    int channel() const { return worker ? worker->channel() : forked.get(); }
  };

  Connection& active();
  Connection startWorker() const;
  static Connection forkOf(const Connection& original);
  Moment checkpointFor(Moment moment) const;
  void restartAt(Moment checkpoint);
  Stop runSearch(Search search);
  void thinOut();

  Request start_;
  std::size_t mostCheckpoints_;
  std::function<bool()> wantsPause_;
  std::map<Moment, Connection> checkpoints_;
  std::optional<Connection> active_;
  Moment lastSeen_ = 0;
  Duration sinceCheckpoint_{};  // spent running
  Duration costOfCheckpoint_{};
};

// From now on Ctrl-C interrupts a history that moves, and ends nothing.
void catchInterrupts();
// Whether there was one since the last call.
bool takeInterrupt();

}  // namespace rewarp::debug
