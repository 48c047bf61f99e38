# The saved state of a campaign, from version 2 of its file on. Each struct mirrors the C++ one of its name, where the
# meanings are; replayer/run/message_codec.h says how. Fields and members are only ever added.
@0xc95d2f7ae8314b07;

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("rewarp::wire");
using Shared = import "/replayer/run/finding.capnp";
using Trace = import "/format/trace.capnp";

struct OperationRace {
  first @0 :Shared.WorkKey;
  second @1 :Shared.WorkKey;
  firstTouch @2 :Trace.Footprint.Touch;
  secondTouch @3 :Trace.Footprint.Touch;
  bytes @4 :Shared.Range;
  early @5 :Bool;
  needsSymptom @6 :Bool;
}

struct Candidate {
  finding @0 :Shared.Finding;
  flips @1 :List(List(Shared.Rule));
  pairs @2 :List(OperationRace);
  needsSymptom @3 :Bool;
  betweenThreads @4 :Bool;
  doubt @5 :Text;
  isUnderLock @6 :Bool;
  isBetweenProxies @7 :Bool;
}

enum Evidence {
  none @0;
  tried @1;
  reversed @2;
  confirmed @3;
}

struct Entry {
  candidate @0 :Candidate;
  evidence @1 :Evidence;
  nextFlip @2 :UInt64;
  foundByExploring @3 :Bool;
}

struct PlannedRun {
  rules @0 :List(Shared.Rule);
  entry @1 :Shared.Number;
}

struct FailingRun {
  symptom @0 :Shared.Finding;
  rules @1 :List(Shared.Rule);
}

struct UsesOfKernel {
  kernel @0 :Text;
  uses @1 :List(UInt64);
}

struct Explored {
  draws @0 :UInt64;
  attempts @1 :UInt64;
  repeats @2 :UInt64;
  swaps @3 :List(UInt64);
  schedules @4 :List(UInt64);
  uses @5 :List(UsesOfKernel);
  avoided @6 :List(Text);
}

enum Phase {
  baseline @0;
  planning @1;
  drawing @2;
  running @3;
  shrinking @4;
  handingOver @5;
  checking @6;
}

struct HandedOver {
  checks @0 :List(Shared.LaunchCheck);
  findings @1 :List(Shared.Finding);
  notes @2 :List(Text);
}

struct CheckResult {
  findings @0 :List(Shared.Finding);
  notes @1 :List(Text);
  gaps @2 :List(Text);
  explainsDivergence @3 :Bool;
}

struct CampaignState {
  phase @0 :Phase;
  runs @1 :UInt64;
  entries @2 :List(Entry);
  notes @3 :List(Text);
  explored @4 :Explored;
  planned @5 :List(PlannedRun);
  entriesToShrink @6 :List(UInt64);
  failingRun @7 :FailingRun;
  shrinkerResults @8 :List(UInt64);
  lostRuns @9 :UInt64;
  handedOver @10 :HandedOver;
  checked @11 :CheckResult;
}

struct LiveFailure {
  trace @0 :Text;
  status @1 :Int32;
  run @2 :UInt64;
  timedOut @3 :Bool;
}

struct LiveCampaignState {
  begun @0 :UInt64;
  unfinished @1 :List(UInt64);
  finished @2 :UInt64;
  failures @3 :List(LiveFailure);
  passingTrace @4 :Text;
}
