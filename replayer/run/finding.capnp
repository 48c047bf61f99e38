# Findings and schedules, as workers send them and as a campaign saves them. Each struct mirrors the C++ one of its
# name, where the meanings are; message_codec.h says how. Saved states must stay readable, so fields and members are
# only ever added.
@0xe3b1f0a47c92d615;

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("rewarp::wire");

# An optional number: null if there is none.
struct Number {
  value @0 :UInt64;
}

struct Range {
  begin @0 :UInt64;
  end @1 :UInt64;
}

struct WorkKey {
  operation @0 :UInt64;
  node @1 :Int32;
}

struct DeviceFrame {
  function @0 :Text;
  file @1 :Text;
  line @2 :UInt32;
  column @3 :UInt32;
}

struct ThreadSite {
  block @0 :List(UInt32);
  thread @1 :List(UInt32);
  file @2 :Text;
  line @3 :UInt32;
  stack @4 :List(DeviceFrame);
}

enum Level {
  threads @0;
  streams @1;
  blocks @2;
  warps @3;
  lanes @4;
}

struct OptionalLevel {
  value @0 :Level;
}

struct ThreadHold {
  block @0 :Number;
  warp @1 :Number;
  lanes @2 :UInt32;
  instruction @3 :Number;
}

enum RuleKind {
  before @0;
  holdStream @1;
  callBefore @2;
  holdThread @3;
  hold @4;
  shuffle @5;
  delay @6;
  startEarly @7;
  overlap @8;
  late @9;
  stale @10;
}

struct Rule {
  kind @0 :RuleKind;
  work @1 :WorkKey;
  other @2 :WorkKey;
  value @3 :UInt64;
  hold @4 :ThreadHold;
  level @5 :OptionalLevel;
  sites @6 :UInt64;
  only @7 :UInt8;
}

enum Action {
  run @0;
  overlap @1;
  join @2;
  shuffle @3;
  advance @4;
}

struct Decision {
  step @0 :UInt64;
  action @1 :Action;
  operation @2 :UInt64;
  node @3 :Int32;
  value @4 :UInt64;
}

enum Analysis {
  operations @0;
  kernels @1;
  status @2;
  timeout @3;
  atomics @4;
  undefined @5;
  volatile @6;
  uninitialised @7;
  bounds @8;
  lifetime @9;
  notANumber @10;
}

struct HandOver {
  launch @0 :WorkKey;
  blocks @1 :List(UInt64);
  rounds @2 :UInt64;
}

struct LaunchCheck {
  kernel @0 :Text;
  launch @1 :WorkKey;
  alike @2 :UInt64;
  blocks @3 :UInt64;
  blocksRun @4 :UInt64;
  orders @5 :UInt64;
  shortfall @6 :Text;
}

struct Schedule {
  traceId @0 :Text;
  engine @1 :Text;
  decisions @2 :List(Decision);
  residentBlocks @3 :UInt64;
  version @4 :UInt32;
  rules @5 :List(Rule);
  analyses @6 :List(Analysis);
  handOvers @7 :List(HandOver);
  finding @8 :Text;
}

struct SourceLine {
  file @0 :Text;
  line @1 :UInt32;
}

enum AccessKind {
  none @0;
  allocate @1;
  free @2;
  read @3;
  write @4;
  atomicRead @5;
  atomicWrite @6;
  asyncRead @7;
  asyncWrite @8;
  asyncAtomicRead @9;
  asyncAtomicWrite @10;
}

struct Site {
  operation @0 :UInt64;
  node @1 :Int32;
  kernel @2 :Text;
  source @3 :SourceLine;
  description @4 :Text;
  stream @5 :UInt32;
  thread @6 :UInt32;
  call @7 :SourceLine;
  python @8 :SourceLine;
  access @9 :AccessKind;
  gpuThread @10 :ThreadSite;
  rank @11 :Number;
}

enum Doing {
  loops @0;
  polls @1;
  locks @2;
  awaitsPhase @3;
  atBarrier @4;
  awaitsLanes @5;
}

struct StuckSite {
  site @0 :Site;
  doing @1 :Doing;
  threads @2 :UInt64;
  blocks @3 :UInt64;
  text @4 :Text;
  word @5 :Range;
  shared @6 :Bool;
  value @7 :Number;
  writer @8 :Site;
  details @9 :List(Text);
}

struct WaitEdge {
  waiter @0 :Text;
  awaited @1 :Text;
}

struct Conflict {
  bytes @0 :Range;
  inShared @1 :Bool;
  allocation @2 :Text;
  missing @3 :Text;
}

struct MergedRace {
  sites @0 :List(Site);
  certainty @1 :Certainty;
  count @2 :UInt64;
}

struct RaceDetails {
  conflict @0 :Conflict;
  sameValue @1 :Bool;
  merged @2 :List(MergedRace);
  isReadUnused @3 :Bool;
}

struct OrderDetails {
  conflict @0 :Conflict;
}

enum HangCause {
  hostCallback @0;
  budget @1;
  barrierPhase @2;
  lockOrder @3;
  barrierReset @4;
  implicitSync @5;
  nonResidentBlocks @6;
  divergentBarrier @7;
  livelock @8;
  unansweredWait @9;
  endlessLoop @10;
  timeout @11;
  absentRank @12;
  collectiveOrder @13;
  stuckRank @14;
  stalledCollective @15;
}

struct OptionalHangCause {
  value @0 :HangCause;
}

struct HangDetails {
  cause @0 :OptionalHangCause;
  stuck @1 :List(StuckSite);
  unstartedBlocks @2 :UInt64;
  waits @3 :List(Text);
  waitGraph @4 :List(WaitEdge);
}

struct FaultDetails {
  address @0 :UInt64;
  waits @1 :List(Text);
}

struct ValueDetails {
  conflict @0 :Conflict;
  facts @1 :List(Text);
}

struct Occurrences {
  count @0 :UInt64;
  firstRun @1 :UInt64;
  repeated @2 :UInt64;
  tries @3 :UInt64;
}

struct Reproducer {
  schedule @0 :Schedule;
  tracePath @1 :Text;
  schedulePath @2 :Text;
  replacements @3 :List(Text);
  job @4 :List(Text);
}

enum Certainty {
  confirmed @0;
  unordered @1;
  possible @2;
}

enum Placement {
  before @0;
  after @1;
  within @2;
}

enum EditAction {
  code @0;
  recordEvent @1;
  waitForEvent @2;
  synchronizeEvent @3;
  addGraphEdge @4;
  signalThread @5;
  awaitThread @6;
}

struct Edit {
  at @0 :SourceLine;
  placement @1 :Placement;
  action @2 :EditAction;
  text @3 :Text;
  replaces @4 :Text;
  stream @5 :UInt32;
  fromNode @6 :UInt32;
  toNode @7 :UInt32;
}

struct Finding {
  details :union {
    race @0 :RaceDetails;
    orderDependent @1 :OrderDetails;
    hang @2 :HangDetails;
    fault @3 :FaultDetails;
    divergence @4 :Void;
    mismatch @13 :Void;
    undefined @14 :Void;
    uninitialised @15 :ValueDetails;
    bounds @16 :ValueDetails;
    lifetime @17 :ValueDetails;
    notANumber @18 :ValueDetails;
    difference @19 :ValueDetails;
  }
  certainty @5 :Certainty;
  summary @6 :Text;
  sites @7 :List(Site);
  fix @8 :Text;
  key @9 :Text;
  occurrences @10 :Occurrences;
  reproducer @11 :Reproducer;
  edits @12 :List(Edit);
}
