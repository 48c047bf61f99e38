# What a pool and its workers send each other. Both are the same build, so this may change freely. Each struct mirrors
# the C++ one of its name, where the meanings are; message_codec.h says how. A List(Data) holds packed items.
@0xa7c4e9128b5f3d60;

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("rewarp::wire");
using Shared = import "/replayer/run/finding.capnp";
using Trace = import "/format/trace.capnp";

# An optional bool: null if there is none.
struct Flag {
  value @0 :Bool;
}

struct Timeouts {
  beforeOverlap @0 :Int64;
  beforeHang @1 :Int64;
  followsRecording @2 :Bool;
  steps @3 :UInt64;
}

enum EngineKind {
  gpu @0;
  cpu @1;
  footprints @2;
  handOver @3;
}

struct ReplayOptions {
  engine @0 :EngineKind;
  device @1 :Int32;
  patches @2 :Bool;
  residentBlocks @3 :UInt64;
  timeouts @4 :Timeouts;
  patchesOnDemand @5 :Bool;
  replacements @6 :List(Text);
  start @7 :UInt8;
}

enum Grain {
  none @0;
  coarse @1;
  exact @2;
}

struct Stake {
  bytes @0 :Shared.Range;
  isWritten @1 :Bool;
}

struct Refill {
  cause @0 :UInt8;
  instruction @1 :UInt32;
  bits @2 :UInt64;
}

struct Watch {
  footprint @0 :Grain;
  addresses @1 :List(UInt64);
  threadRaces @2 :Bool;
  atomicsToo @3 :Bool;
  failure @4 :Bool;
  guards @5 :Bool;
  acrossDevices @6 :Bool;
  undefinedUses @7 :Bool;
  volatileAsPlain @8 :Bool;
  stakes @9 :List(Stake);
  uninitialised @10 :Bool;
  bounds @11 :Bool;
  refill @12 :Refill;
  nonFiniteAt @13 :List(UInt64);
  keepsPatches @14 :Bool;
}

struct WatchOfWork {
  work @0 :Shared.WorkKey;
  watch @1 :Watch;
}

struct WatchList {
  all @0 :Watch;
  instead @1 :List(WatchOfWork);
}

struct ControlledWork {
  work @0 :Shared.WorkKey;
  downloaded @1 :List(Data);
}

enum ControlKind {
  repeat @0;
  shuffle @1;
  compare @2;
  refill @3;
}

struct Control {
  kind @0 :ControlKind;
  works @1 :List(ControlledWork);
  written @2 :List(Data);
  refilled @3 :List(Data);
}

enum Spread {
  none @0;
  slight @1;
  gross @2;
}

struct ControlResult {
  control @0 :UInt64;
  natural @1 :Spread;
  steered @2 :Spread;
  isPermutation @3 :Bool;
  changed @4 :List(Data);
  changesDownload @5 :Bool;
}

struct Floats {
  bytes @0 :List(Data);
  type @1 :UInt16;
  classes @2 :UInt8;
}

struct Overwrite {
  address @0 :UInt64;
  bytes @1 :List(Data);
}

struct Substitution {
  parameters @0 :List(Data);
  memory @1 :List(Overwrite);
}

struct Inspection {
  kind @0 :UInt8;
  work @1 :Shared.WorkKey;
  isAfter @2 :Bool;
  bytes @3 :List(Data);
  value @4 :UInt8;
  floats @5 :List(Floats);
  ranges @6 :List(Data);
  substitution @7 :Substitution;
}

struct InspectionResult {
  inspection @0 :UInt64;
  bytes @1 :List(Data);
  hash @2 :UInt64;
  scans @3 :List(Data);
  cause @4 :Shared.Number;
  hashes @5 :List(UInt64);
  effect @6 :UInt8;
  changed @7 :List(Data);
}

struct RunRequest {
  schedule @0 :Shared.Schedule;
  watch @1 :WatchList;
  seed @2 :Shared.Number;
  quiet @3 :Bool;
  stopsBefore @4 :Shared.WorkKey;
  controls @5 :List(Control);
  drifting @6 :List(UInt64);
  handOverUse @7 :UInt8;
  longestTrial @8 :Int64;
  inspections @9 :List(Inspection);
}

struct Job {
  trace @0 :Text;
  replayOptions @1 :ReplayOptions;
  request @2 :RunRequest;
}

struct Coverage {
  levels @0 :List(Text);
  kernels @1 :UInt64;
  launches @2 :UInt64;
  kernelsWithFootprints @3 :UInt64;
  kernelsCheckedInside @4 :UInt64;
  lostRuns @5 :UInt64;
  gaps @6 :List(Text);
  ending @7 :Text;
  handedOver @8 :List(Shared.LaunchCheck);
}

struct Report {
  digest @0 :Text;
  checked @1 :UInt64;
  differing @2 :UInt64;
  rounding @3 :UInt64;
  firstDiffering @4 :UInt64;
  steps @5 :UInt64;
  runs @6 :UInt64;
  suppressed @7 :List(Shared.Finding);
  matched @8 :Flag;
  findings @9 :List(Shared.Finding);
  notes @10 :List(Text);
  schedule @11 :Shared.Schedule;
  coverage @12 :Coverage;
  unchecked @13 :UInt64;
  unanswered @14 :UInt64;
}

struct Footprint {
  touched @0 :List(List(Data));
  coarse @1 :Bool;
  waited @2 :Bool;
  gridWait @3 :Trace.Footprint.GridWait;
}

struct Footprints {
  distinct @0 :List(Footprint);
  places @1 :List(Data);
}

struct FirstAccess {
  address @0 :UInt64;
  writes @1 :Bool;
  site @2 :Shared.ThreadSite;
  atomic @3 :Bool;
}

struct ThreadAccess {
  site @0 :Shared.ThreadSite;
  block @1 :UInt64;
  thread @2 :UInt32;
  instruction @3 :UInt32;
  writes @4 :Bool;
  atomic @5 :Bool;
  agent @6 :UInt8;
  use @7 :UInt8;
  isMoved @8 :Bool;
}

struct ThreadRace {
  first @0 :ThreadAccess;
  second @1 :ThreadAccess;
  level @2 :Shared.Level;
  shared @3 :Bool;
  bytes @4 :Shared.Range;
  sameValue @5 :Bool;
  lacksAcquire @6 :Bool;
  narrowScope @7 :Bool;
  lastBarrier @8 :List(Shared.DeviceFrame);
  flagRead @9 :List(Shared.DeviceFrame);
  flagWrite @10 :List(Shared.DeviceFrame);
  flagAcquired @11 :Bool;
  firstSetsFlag @12 :Bool;
  knownToBlock @13 :Bool;
  flagReleased @14 :Bool;
  gap @15 :UInt8;
  isReadUnused @16 :Bool;
}

struct UndefinedUse {
  kind @0 :UInt8;
  threads @1 :List(Shared.ThreadSite);
  number @2 :UInt64;
}

struct Landmark {
  kind @0 :UInt8;
  stack @1 :List(Shared.DeviceFrame);
}

struct SitesOfLevel {
  level @0 :Shared.Level;
  sites @1 :List(UInt32);
}

struct PlainAccesses {
  read @0 :List(Data);
  written @1 :List(Data);
}

struct TimeOfBlock {
  block @0 :UInt64;
  ns @1 :UInt64;
}

struct Guards {
  unacquired @0 :PlainAccesses;
  unreleased @1 :PlainAccesses;
  firstReads @2 :List(TimeOfBlock);
  lastWrites @3 :List(TimeOfBlock);
}

struct BadAccess {
  cause @0 :UInt8;
  site @1 :Shared.ThreadSite;
  instruction @2 :UInt32;
  isAtomic @3 :Bool;
  isAsync @4 :Bool;
  bytes @5 :Shared.Range;
  name @6 :Text;
  bounds @7 :Shared.Range;
  neighbour @8 :Text;
  use @9 :UInt8;
  usedBy @10 :Shared.WorkKey;
  user @11 :Shared.ThreadSite;
  usedAt @12 :UInt64;
  comparedWith @13 :UInt64;
}

struct NonFiniteStep {
  kind @0 :UInt8;
  site @1 :Shared.ThreadSite;
  statement @2 :Text;
  operands @3 :List(Float64);
  result @4 :Float64;
  address @5 :UInt64;
}

struct NonFiniteOrigin {
  address @0 :UInt64;
  first @1 :NonFiniteStep;
  infinity @2 :NonFiniteStep;
}

struct Observation {
  footprint @0 :Footprint;
  firstAccesses @1 :List(FirstAccess);
  threadRaces @2 :List(ThreadRace);
  splitBarrier @3 :List(Shared.ThreadSite);
  syncSites @4 :List(UInt32);
  delayed @5 :Shared.ThreadSite;
  incomplete @6 :Bool;
  landmarks @7 :List(Landmark);
  contested @8 :List(SitesOfLevel);
  guards @9 :Guards;
  undefinedUses @10 :List(UndefinedUse);
  issuesAsyncWork @11 :Bool;
  hasStrongLoads @12 :Bool;
  rivals @13 :List(UInt64);
  passedEnds @14 :List(Stake);
  badAccesses @15 :List(BadAccess);
  lostValues @16 :Bool;
  nonFinite @17 :List(NonFiniteOrigin);
}

struct ObservationOfWork {
  work @0 :Shared.WorkKey;
  observation @1 :Observation;
}

struct RunError {
  status @0 :UInt8;
  message @1 :Text;
}

struct UnequalOutput {
  id @0 :UInt64;
  hash @1 :UInt64;
  firstByte @2 :Shared.Number;
  isInLastDigits @3 :Bool;
  addsNans @4 :Bool;
  isOneByte @5 :Bool;
}

struct HandOverResult {
  launch @0 :Shared.WorkKey;
  grid @1 :List(UInt32);
  cluster @2 :List(UInt32);
  blocksRun @3 :UInt64;
  rounds @4 :UInt64;
  took @5 :Int64;
  shortfall @6 :Text;
  hash @7 :UInt64;
  compared @8 :ControlResult;
}

struct Outcome {
  report @0 :Report;
  spans @1 :List(Data);
  seen @2 :List(ObservationOfWork);
  footprints @3 :Footprints;
  error @4 :RunError;
  unequal @5 :List(UnequalOutput);
  controls @6 :List(ControlResult);
  handOvers @7 :List(HandOverResult);
  inspected @8 :List(InspectionResult);
}

struct JobResult {
  outcome @0 :Outcome;
  peakMemory @1 :UInt64;
}
