# What the debugger's prompt and its replay servers send each other. Both are the same build, so this may change freely.
# Each struct mirrors the one of its name in protocol.h; replayer/run/message_codec.h says how.
@0xf28a6b3d91c07e54;

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("rewarp::wire");
using Shared = import "/replayer/run/finding.capnp";
using Worker = import "/replayer/run/worker_protocol.capnp";

struct GpuThread {
  launch @0 :UInt32;
  block @1 :List(UInt32);
  thread @2 :List(UInt32);
}

struct Place {
  bytes @0 :Shared.Range;
  owner @1 :GpuThread;
}

enum BreakpointKind {
  operation @0;
  anyOperation @1;
  kernel @2;
  line @3;
  condition @4;
  access @5;
  wrongOutput @6;
  race @7;
  statement @8;
  newLine @9;
  return @10;
  threadEnd @11;
}

struct Breakpoint {
  kind @0 :BreakpointKind;
  label @1 :Text;
  condition @2 :Text;
  work @3 :Shared.WorkKey;
  functions @4 :List(UInt32);
  line @5 :Shared.SourceLine;
  place @6 :Place;
  shown @7 :Shared.Range;
  type @8 :Text;
  expression @15 :Text;
  declarations @16 :List(UInt64);
  reads @9 :Bool;
  writes @10 :Bool;
  by @11 :Shared.ThreadSite;
  other @12 :Shared.ThreadSite;
  level @13 :UInt32;
  skipsFirst @14 :Bool;
  choosesThread @17 :Bool;
  sites @18 :List(UInt32);
}

struct Search {
  breakpoints @0 :List(Breakpoint);
  focus @1 :GpuThread;
  until @2 :UInt64;
  lastBefore @3 :Shared.Number;
}

struct Hit {
  breakpoint @0 :UInt64;
  moment @1 :UInt64;
  thread @2 :GpuThread;
  isOfFocus @3 :Bool;
  level @4 :Shared.Number;
  lines @5 :List(Text);
  source @6 :Shared.Number;
  collective @7 :Shared.WorkKey;
}

struct Stop {
  moment @0 :UInt64;
  isPause @1 :Bool;
  isEnd @2 :Bool;
  hits @3 :List(Hit);
  passedOver @4 :UInt64;
  culprit @5 :GpuThread;
  handOvers @6 :List(Shared.HandOver);
  hasFailed @7 :Bool;
}

struct Selection {
  focus @0 :GpuThread;
  level @1 :Shared.Number;
  source @2 :Shared.Number;
}

enum StepSize {
  line @0;
  lineOverCalls @1;
  statement @2;
  operation @3;
  outOfFunction @4;
}

struct Step {
  size @0 :StepSize;
  backwards @1 :Bool;
}

enum QueryKind {
  where @0;
  backtrace @1;
  frame @2;
  up @3;
  down @4;
  list @5;
  disassemble @6;
  print @7;
  examine @8;
  dump @9;
  registers @10;
  arguments @11;
  shared @12;
  memory @13;
  warps @14;
  streams @15;
  break @16;
  watch @17;
  readWatch @18;
  accessWatch @19;
  step @20;
  focus @21;
  goto @22;
  tensors @23;
  summary @24;
  search @25;
  locals @26;
  ptype @27;
  whatis @28;
  localVariables @29;
  argumentVariables @30;
  sharedVariables @31;
  registerVariables @32;
  evaluate @33;
  children @34;
  until @35;
  breakAtLine @36;
  cudaInfo @37;
  frames @38;
  threads @39;
  sourceFiles @40;
  readMemory @41;
  ending @42;
}

struct Query {
  kind @0 :QueryKind;
  argument @1 :Text;
  format @2 :Text;
  step @3 :Step;
  view @4 :Selection;
  start @5 :UInt64;
  count @6 :UInt64;
  line @7 :Shared.SourceLine;
}

struct Variable {
  name @0 :Text;
  type @1 :Text;
  value @2 :Text;
  expression @3 :Text;
  address @4 :Shared.Number;
  namedChildren @5 :UInt64;
  indexedChildren @6 :UInt64;
}

struct StackFrame {
  function @0 :Text;
  line @1 :Shared.SourceLine;
  level @2 :Shared.Number;
  isOwn @3 :Bool;
}

struct Answer {
  lines @0 :List(Text);
  breakpoints @1 :List(Breakpoint);
  view @2 :Selection;
  moment @3 :Shared.Number;
  continuation @4 :Text;
  variables @5 :List(Variable);
  frames @6 :List(StackFrame);
  threads @7 :List(GpuThread);
  memory @8 :List(Data);
}

enum RequestKind {
  start @0;
  search @1;
  resume @2;
  fork @3;
  ask @4;
}

struct Request {
  kind @0 :RequestKind;
  search @1 :Search;
  query @2 :Query;
  job @3 :Worker.Job;
  sourceFolders @4 :List(Text);
}

struct Response {
  stop @0 :Stop;
  answer @1 :Answer;
  error @2 :Worker.RunError;
}
