# The messages of a trace. docs/format.md says how they lie in the file and what they mean together.
# Fields and union members are only ever added. Object ids count from 1 within their kind and are never reused.
@0xd1c6a52f8e4b7391;

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("rewarp::schema");

struct Header {
  traceId @0 :Text;
  writer @1 :Text;
  engine @2 :Text;                # what ran the program: "gpu" or "cpu"
  command @3 :List(Text);
  environment @4 :List(Text);     # NAME=value, CUDA's variables only
  host @5 :Text;
  pid @6 :UInt32;
  rank @7 :Text;
  startedUnixNs @8 :UInt64;
  cudaVersion @9 :UInt32;         # as cuDriverGetVersion gives it
  driverVersion @10 :Text;
  devices @11 :List(Device);      # by ordinal
  hostSyncObserved @12 :List(Text);  # kinds of host synchronisation that the recorder could see
  firstOperation @13 :UInt64;     # operations with smaller ids build the initial state
  chaos @14 :Bool;                # the run was delayed on purpose, as this seed drew
  chaosSeed @15 :UInt64;
  capture @16 :Text;              # what saw the calls: "hooks", "cupti" or "emulator"
  startedMonotonicNs @17 :UInt64; # the same moment as startedUnixNs, on the clock that a host's processes share
  joinedRanks @18 :List(UInt32);  # of a joint trace: those of its processes that have one
}

struct Device {
  name @0 :Text;
  major @1 :UInt16;
  minor @2 :UInt16;
  memory @3 :UInt64;
  multiprocessors @4 :UInt32;
  threadsPerMultiprocessor @5 :UInt32;
  blocksPerMultiprocessor @6 :UInt32;
  sharedPerMultiprocessor @7 :UInt32;
  registersPerMultiprocessor @8 :UInt32;
}

# Leads each operations chunk. Stamps stand apart from their operations so that repeated work compresses well.
struct Stamps {
  entryDeltas @0 :List(Int64);    # ns since the previous operation's entry; the first since the trace began
  durations @1 :List(UInt64);
}

struct Operation {
  thread @0 :UInt32;
  call @1 :UInt16;                # names a Note.call
  site @2 :UInt32;                # names a Note.site
  result @3 :Int32;               # a CUresult
  stream @4 :UInt32;
  blocking @5 :Blocking;          # unless `no`, the thread's next `returned` ends this call
  payload @6 :Payload;
  after @44 :List(UInt64);        # other threads' operations that the program's own synchronisation newly puts before it
  pythonSite @45 :UInt32;         # names a Note.site
  unproven @50 :Bool;             # of a `sync`: the driver may skip this wait, so its return proves no work ended
  since @51 :UInt64;              # of a host write or shared change: the write came after this operation's call; or 0

  union {
    noted @7 :Void;               # for people; replay has nothing to do
    failed @8 :Void;
    unsupported @9 :Text;         # why
    lost @10 :UInt64;             # recovery could not keep this many operations, from this id on
    work @11 :Work;               # queued on `stream`; done by the host at once when that is 0
    sync @12 :Target;
    returned @13 :Void;           # a failing `result` takes the blocking operation back
    query @14 :Query;
    hostWrite @15 :HostWrite;     # payload: the bytes
    download @16 :Download;       # payload: the first bytes, up to the recording's cap
    callbackBegin @17 :WorkRef;
    callbackEnd @18 :WorkRef;
    contextCreate @19 :Context;
    contextDestroy @20 :UInt32;
    limit @21 :Setting;           # `object` is a context, `key` a CUlimit
    streamCreate @22 :Stream;
    streamDestroy @23 :UInt32;
    eventCreate @24 :Event;
    eventDestroy @25 :UInt32;
    moduleLoad @26 :Module;       # payload: the image
    moduleUnload @27 :UInt32;
    function @28 :Function;
    functionAttribute @29 :Setting;  # `object` is a function, `key` a CUfunction_attribute
    global @30 :Global;
    physicalCreate @31 :Physical;
    physicalRelease @32 :UInt32;
    map @33 :Mapping;
    unmap @34 :Mapping;           # every mapping in the range
    arrayCreate @35 :Array;
    arrayDestroy @36 :UInt32;
    textureCreate @37 :Texture;
    textureDestroy @38 :UInt32;
    graphCreate @39 :Graph;       # also sent for a live id, whose nodes then start afresh
    graphNode @40 :GraphNode;     # defines a node, or replaces it for later launches
    graphNodeEnable @41 :Setting; # `object` is a graph, `key` a node index
    graphDestroy @42 :UInt32;
    range @43 :Range;
    hostRead @46 :Download;       # while no sync has covered its source; payload: as for `download`
    memory @47 :Memory;           # what it holds at the start; the last operation of the initial state
    snapshot @48 :Snapshot;       # for people: one was taken here
    memoryAtHang @49 :Memory;     # for people: what it held when the watchdog ended the recording
    missedTurn @52 :Void;         # this call stopped waiting for another thread's, so the two may stand in the wrong order
    hostAtomics @53 :HostAtomics;
    communicatorCreate @54 :Communicator;
    communicatorDestroy @55 :UInt32;
    received @56 :Received;       # in no order with other operations; payload: the bytes of each call in turn
  }
}

enum Blocking {
  no @0;
  guaranteed @1;
  customary @2;                   # CUDA only may wait here, but does, and programs rely on it
}

struct Payload {
  size @0 :UInt64;
  bytes @1 :Data;                 # a short payload, in place
  blobs @2 :Data;                 # or the 16-byte keys of its blob chunks, in order
}

struct Work {
  union {
    nothing @0 :Void;
    launch @1 :Launch;
    copy @2 :Copy;                # payload: the packed rows of a `staged` source
    fill @3 :Fill;
    eventRecord @4 :UInt32;
    eventWait @5 :UInt32;
    values @6 :List(ValueStep);
    callback @7 :Void;
    allocate @8 :Allocation;
    free @9 :UInt64;
    graphLaunch @10 :UInt32;
    sharedChange @11 :UInt64;     # address; payload: the bytes before, then after
    triggerRecord @12 :UInt32;    # an event that fires at the trigger of the stream's last launch
    collectives @14 :Collectives;
    share @15 :Share;
  }
  trigger @13 :Trigger;           # of a `triggerRecord`
}

# The point of a launch at which other work may start, though the launch has not ended.
enum Trigger {
  programmatic @0;                # each block has said so, or has ended
  blockStart @1;                  # each block has begun
  launchCompletion @2;            # the same, but a later kernel's griddepcontrol.wait does not wait for this launch
}

struct WorkRef {
  operation @0 :UInt64;
  node @1 :Int32 = -1;            # within a graph launch
}

struct Target {
  union {
    stream @0 :UInt32;
    event @1 :UInt32;
    context @2 :UInt32;
  }
}

struct Query {                    # `result` says whether the target was done
  target @0 :Target;
  repeats @1 :UInt64;             # further failed polls that this one stands for
  overtaken @2 :Bool;             # another thread gave the target new work during the call; then the answer
  upTo @3 :UInt64;                # speaks only of this operation and what precedes it
}

struct Dim3 {
  x @0 :UInt32;
  y @1 :UInt32;
  z @2 :UInt32;
}

struct Launch {
  function @0 :UInt32;
  grid @1 :Dim3;
  block @2 :Dim3;
  sharedBytes @3 :UInt32;
  parameters @4 :Data;
  cluster @5 :Dim3;
  cooperative @6 :Bool;
  dependent @7 :Bool;             # may start at the trigger of the launch before it
  preferredCluster @8 :Dim3;      # the device may form these instead
}

struct Place {
  enum Kind {
    device @0;
    pinned @1;
    staged @2;                    # pageable memory that the call itself reads or fills
    pageable @3;                  # pageable memory that the device reaches later, as graphs do
    array @4;
  }
  kind @0 :Kind;
  address @1 :UInt64;             # of the first byte
  pitch @2 :UInt64;
  rows @3 :UInt64;                # per slice
  array @4 :UInt32;
  origin @5 :Dim3;                # in the array; x in bytes
}

struct Extent {
  width @0 :UInt64;               # bytes
  height @1 :UInt64 = 1;
  depth @2 :UInt64 = 1;
}

struct Copy {
  enum SourceOrder {              # when the source is read
    stream @0;
    duringCall @1;
    any @2;                       # from the call on
  }
  from @0 :Place;
  to @1 :Place;
  extent @2 :Extent;
  sourceOrder @3 :SourceOrder;
  unordered @4 :Bool;             # of a batch: a run of these on a stream has no order within it
  serializes @5 :List(UInt32);    # contexts: it follows all their earlier work, and precedes all their later work
}

struct Fill {
  to @0 :Place;
  extent @1 :Extent;
  value @2 :UInt32;
  elementSize @3 :UInt8;
}

struct ValueStep {
  enum Action {
    write @0;
    waitAtLeast @1;               # cyclic comparison
    waitEqual @2;
    waitAnd @3;
    waitNor @4;
  }
  action @0 :Action;
  address @1 :UInt64;
  value @2 :UInt64;
  size @3 :UInt8;
}

struct Allocation {
  enum Kind {
    device @0;
    pinned @1;
    registered @2;
    pool @3;
    graph @4;
  }
  kind @0 :Kind;
  address @1 :UInt64;
  size @2 :UInt64;
  device @3 :UInt32;
  flags @4 :UInt32;
  pitch @5 :UInt64;
  managed @6 :Bool;               # of kind `pinned`: any kernel may reach it, whatever its parameters
}

# A handle for another process was made or opened. An allocation or event that was opened is defined just before, like
# any other. Physical memory is defined by this alone, as the driver does not tell its size.
struct Share {
  key @0 :UInt64;                 # a hash of the handle, or the tag of a file descriptor
  imports @1 :Bool;
  union {
    allocation @2 :UInt64;        # its address
    event @3 :UInt32;
    physical @4 :UInt32;
  }
}

# One rank's handle on a group of ranks that NCCL joins.
struct Communicator {
  id @0 :UInt32;
  key @1 :UInt64;                 # the same on all its ranks, and in no other run
  rank @2 :UInt32;
  size @3 :UInt32;
  collectives @4 :UInt64;         # these three count its calls before an initial state
  sends @5 :List(UInt64);         # by peer
  receives @6 :List(UInt64);
}

# The calls of one NCCL group on one communicator, or a call outside any group. They make progress together.
struct Collectives {
  communicator @0 :UInt32;
  rank @1 :UInt32;                # as the communicator has them
  size @2 :UInt32;
  calls @3 :List(Collective);
}

struct Collective {
  enum Kind {
    allReduce @0;
    broadcast @1;
    reduce @2;
    allGather @3;
    reduceScatter @4;
    allToAll @5;
    gather @6;
    scatter @7;
    send @8;
    receive @9;
  }
  enum Type {                     # as ncclDataType_t
    int8 @0;
    uint8 @1;
    int32 @2;
    uint32 @3;
    int64 @4;
    uint64 @5;
    float16 @6;
    float32 @7;
    float64 @8;
    bfloat16 @9;
    float8e4m3 @10;
    float8e5m2 @11;
  }
  enum Reduction {                # the first five as ncclRedOp_t
    sum @0;
    product @1;
    max @2;
    min @3;
    average @4;
    scaledSum @5;                 # each rank first multiplies by its `factor`
  }
  kind @0 :Kind;
  type @1 :Type;
  reduction @2 :Reduction;
  peer @3 :UInt32;                # or the root
  count @4 :UInt64;               # as NCCL takes it: of the smaller buffer, where the two differ
  send @5 :UInt64;                # addresses
  receive @6 :UInt64;
  sendPlace @7 :Place.Kind;
  receivePlace @8 :Place.Kind;
  factor @9 :UInt64;              # the bits of one element
}

# What some `collectives` wrote, for a rank that is replayed alone.
struct Received {
  source @0 :WorkRef;
  replayed @1 :Bool;              # a replay of the job made the bytes, and not NCCL
  drifts @2 :Bool;                # there, a rank that sent them had added floats atomically before
}

struct HostWrite {
  address @0 :UInt64;
  late @1 :Bool;                  # found at the sync that covers a copy which reads these bytes
}

# The host changed a word while a kernel's atomics did. The trace does not hold the order of their updates.
struct HostAtomics {
  kernel @0 :WorkRef;
  address @1 :UInt64;             # of the first such word
}

struct Download {
  enum Seen {                     # what the recorder knows of a host read. All but the first have no extent
    bytes @0;
    address @1;                   # the host read here, in a buffer that kernels reach
    page @2;                      # it may have read anywhere in this page, which was left unwatched
  }
  source @0 :WorkRef;             # the copy, or the last work to reach a shared buffer
  place @1 :Place;
  extent @2 :Extent;
  hash @3 :UInt64;                # XXH3 of the packed rows
  seen @4 :Seen;
}

struct Context {
  id @0 :UInt32;
  handle @1 :UInt64;
  device @2 :UInt32;
}

struct Setting {
  object @0 :UInt32;
  key @1 :UInt32;
  value @2 :Int64;
}

struct Stream {
  enum Kind {
    blocking @0;
    nonBlocking @1;
    legacy @2;
    perThread @3;
  }
  id @0 :UInt32;
  handle @1 :UInt64;
  context @2 :UInt32;
  kind @3 :Kind;
  priority @4 :Int32;
}

struct Event {
  id @0 :UInt32;
  handle @1 :UInt64;
  flags @2 :UInt32;
}

struct Module {                   # one image in one context
  id @0 :UInt32;
  context @1 :UInt32;
  parts @2 :List(UInt64);         # -rdc: sizes of the linked fatbin and of those it was linked from
  options @3 :List(Setting);      # `key` is a CUjit_option
}

struct Function {
  struct Parameter {
    offset @0 :UInt32;
    size @1 :UInt32;
  }
  id @0 :UInt32;
  module @1 :UInt32;
  name @2 :Text;
  parameters @3 :List(Parameter);
}

struct Global {
  module @0 :UInt32;
  name @1 :Text;
  address @2 :UInt64;
  size @3 :UInt64;
  managed @4 :Bool;               # it lies in a managed allocation, made just before; host writes give its first value
}

struct Physical {
  id @0 :UInt32;
  size @1 :UInt64;
  onHost @2 :Bool;
  device @3 :UInt32;
}

struct Mapping {
  address @0 :UInt64;
  size @1 :UInt64;
  physical @2 :UInt32;
  offset @3 :UInt64;
}

struct Array {
  id @0 :UInt32;
  size @1 :Dim3;                  # in elements; 0 for a dimension that it lacks
  format @2 :UInt32;              # a CUarray_format
  channels @3 :UInt32;
  flags @4 :UInt32;
  levels @5 :UInt32;              # not 0: a mipmapped array
  parent @6 :UInt32;              # not 0: one level of that mipmapped array
  level @7 :UInt32;
}

struct Texture {
  id @0 :UInt32;
  handle @1 :UInt64;              # what kernels are given
  surface @2 :Bool;
  array @3 :UInt32;               # or 0, for linear memory:
  address @4 :UInt64;
  size @5 :UInt64;
  resource @6 :Data;              # CUDA_RESOURCE_DESC
  sampling @7 :Data;              # CUDA_TEXTURE_DESC
  view @8 :Data;                  # CUDA_RESOURCE_VIEW_DESC, or empty
}

struct Graph {                    # an executable graph, child graphs flattened
  id @0 :UInt32;
  nodes @1 :UInt32;
}

struct GraphNode {
  graph @0 :UInt32;
  index @1 :UInt32;
  work @2 :Work;
  after @3 :List(UInt32);
  afterTrigger @4 :List(UInt32);
  triggers @5 :List(Trigger);     # for each of `afterTrigger`; programmatic if there are none
  origin @6 :NodeOrigin;
  endedFrame @7 :UInt32;          # not 0: a copy's host memory lay in a stack frame that has ended. It names a
                                  # Note.site, which begins in that frame
}

# The call that was captured as a node, or that last gave it its arguments.
struct NodeOrigin {
  site @0 :UInt32;                # these two are 0 if that call is not known. The time is then the instantiation's
  pythonSite @1 :UInt32;
  after @2 :UInt64;               # the time, as that of a BlockEvent
  step @3 :UInt32;
}

struct Range {                    # NVTX
  enum Action {
    push @0;
    pop @1;
    start @2;
    end @3;
    mark @4;
  }
  action @0 :Action;
  name @1 :Text;
  domain @2 :Text;
  id @3 :UInt64;                  # pairs `start` with `end`
}

# Of a tensor's elements.
enum ElementType {
  unknown @0;
  boolean @1;
  int8 @2;
  uint8 @3;
  int16 @4;
  uint16 @5;
  int32 @6;
  uint32 @7;
  int64 @8;
  uint64 @9;
  float8e4m3 @10;                 # with no infinity
  float8e5m2 @11;
  float16 @12;
  bfloat16 @13;
  float32 @14;
  float64 @15;
  complex32 @16;
  complex64 @17;
  complex128 @18;
}

# What a pooling allocator did with a piece of its memory. A live block is known by its address and its room.
struct BlockEvent {
  enum Kind {
    made @0;
    freed @1;
    described @2;                 # the size that was asked for, or the label, is told only now
    resized @3;                   # `size` is its new size, and its room from now on
    captured @4;                  # of no block: some graph node has this time
    lost @5;                      # of no block: from here on, nothing is known of any
  }
  kind @0 :Kind;
  ofGraphPool @1 :Bool;           # graphs may go on using it once it is freed
  afterDelta @2 :UInt64;          # the id of the last operation before it, less that of the chunk's previous event
  step @3 :UInt32;                # orders the events behind one operation
  address @4 :UInt64;
  room @5 :UInt64;                # the bytes that the allocator set aside
  size @6 :UInt64;                # those that were asked for; all the room if that is not known
  site @7 :UInt32;                # these two name a Note.site
  pythonSite @8 :UInt32;
  label @9 :UInt32;               # in its chunk, from 1; or 0
}

struct BlockLabel {
  type @0 :ElementType;
  shape @1 :List(UInt64);
  strides @2 :List(UInt64);       # in elements; empty if rows follow each other
  name @3 :Text;
}

struct BlockEvents {
  events @0 :List(BlockEvent);
  labels @1 :List(BlockLabel);
}

struct Memory {                   # payload: the packed bytes of each piece in turn
  struct Piece {
    place @0 :Place;
    extent @1 :Extent;
  }
  pieces @0 :List(Piece);         # in `memory`, each is whole blobs, and an allocation is zero outside them
  globals @1 :List(Global);       # those that the program never asked for
  idleSinceNs @2 :UInt64;         # of a process that shares memory: all its work had ended by then; or 0
}

struct Snapshot {
  addedSync @0 :Bool;
  pauseNs @1 :UInt64;
  bytes @2 :UInt64;
  movedBytes @3 :UInt64;          # neither zero nor in the snapshot before
}

# What operations refer to by number. A later note replaces an earlier one of the same kind and id.
struct Note {
  id @0 :UInt32;
  union {
    call @1 :Text;
    site @2 :List(Frame);         # innermost first
    thread @3 :Thread;
    footprint @4 :Footprint;
    remark @5 :Text;              # what the recorder left out, and why
    ring @6 :RingLayout;
    tensorMap @7 :TensorMap;
  }
}

# A call that encoded a tensor map. It stands for all that differ from it only in the address.
struct TensorMap {
  bytes @0 :Data;                 # what the driver made of the rest
  address @1 :UInt64;
  type @2 :UInt8;                 # these four as the driver's enums
  interleave @3 :UInt8;
  swizzle @4 :UInt8;
  l2Promotion @5 :UInt8;
  fillsWithNan @6 :Bool;
  sizes @7 :List(UInt64);
  strides @8 :List(UInt64);
  box @9 :List(UInt32);           # for im2col, only the channels per pixel
  elementStrides @10 :List(UInt32);
  pixels @11 :UInt32;             # these three for im2col; otherwise 0 and empty
  lowerCorner @12 :List(Int32);
  upperCorner @13 :List(Int32);
}

# How NCCL cuts up the all-reduces of one shape. Both lists are in elements, and speak of the first of its rings, of
# each in the middle, and of the last.
struct RingLayout {
  shape @0 :UInt64;               # a hash of the communicator's key, the group's calls, and the place of this one
  counts @1 :List(UInt64);
  chunks @2 :List(UInt64);
}

# Bytes that one launch touched in a replay. A launch may have several.
struct Footprint {
  enum Touch {
    read @0;
    write @1;
    atomicRead @2;                # volatile or atomic, with a scope beyond the kernel
    atomicWrite @3;
    guessedRead @4;               # all that a tensor map spans
    earlyRead @5;                 # these two, by a dependent launch before it waits
    earlyWrite @6;
    lateRead @7;                  # after the launch lets its dependents start
    earlyAtomicRead @8;           # the last three again, for volatile and atomic accesses
    earlyAtomicWrite @9;
    lateAtomicRead @10;
  }
  enum GridWait {                 # whether the launch ran griddepcontrol.wait
    unknown @0;
    never @1;
    afterTrigger @2;
    beforeTrigger @3;             # in some block, so its dependents start only after that wait
  }
  work @0 :WorkRef;
  touch @1 :Touch;
  bounds @2 :List(UInt64);        # where each range begins and ends, rising
  coarse @3 :Bool;                # rounded out to 128 bytes
  waited @4 :Bool;                # the launch did not end until later work ran
  gridWait @5 :GridWait;
}

struct Frame {
  object @0 :Text;
  address @1 :UInt64;             # of the call, before relocation
  function @2 :Text;
  file @3 :Text;
  line @4 :UInt32;
}

struct Thread {
  osId @0 :UInt32;
  name @1 :Text;
  rank @2 :Text;                  # in a joint trace; HOST:PID for a process that has none
}

# When the device ran what, on the clock of the stamps. The lists are columns of one table.
struct DeviceRuns {
  operationDeltas @0 :List(Int64);  # operation 0: work that matches no recorded call
  nodes @1 :List(Int32);
  startDeltas @2 :List(Int64);
  durations @3 :List(UInt64);
  kernels @4 :List(Bool);
}

struct Ending {
  enum Kind {
    cut @0;
    exit @1;
    signal @2;
    fault @3;
    hang @4;
  }
  struct OpenCall {
    thread @0 :UInt32;
    call @1 :Text;
    entry @2 :UInt64;
  }
  struct ThreadStop {
    thread @0 :UInt32;            # 0 if it never called CUDA
    osId @1 :UInt32;
    name @2 :Text;
    call @3 :Text;                # that it is in, or polls with
    polls @4 :Bool;
    implicit @5 :Bool;            # the call is no sync, but waits for the device all the same
    awaits @6 :List(UInt32);      # streams
    callback @7 :UInt64;          # the operation whose host callback it is in
    lockHolder @8 :UInt32;        # the OS id of the thread that has the mutex which it waits for
    stack @9 :List(Frame);
    python @10 :List(Frame);
    process @11 :UInt32;          # 0, or the id of a process that the recorded one started
    lastCall @12 :Text;           # if it could not be looked at. The stacks are then those of that call
  }
  struct StreamStop {             # a stream with work that is not known to have ended
    stream @0 :UInt32;
    first @1 :UInt64;             # operations
    last @2 :UInt64;
    count @3 :UInt64;
    call @4 :Text;                # this and the rest speak of the first
    kernel @5 :Text;
    awaits @6 :List(UInt32);
    stack @7 :List(Frame);
    python @8 :List(Frame);
  }
  kind @0 :Kind;
  code @1 :Int32;                 # exit status, signal number or CUresult
  reason @2 :Text;
  openCalls @3 :List(OpenCall);
  threads @4 :List(ThreadStop);   # these two, unless the program ended well
  streams @5 :List(StreamStop);
  exact @6 :Bool;                 # the device reported its progress, so each `first` had not ended
  hangTimeoutNs @7 :UInt64;       # of the watchdog, if that found the hang
  launches @8 :UInt64;            # since the program started, also where the trace holds fewer
  ranges @9 :List(Text);          # NVTX ranges that were open, outermost first
  idleTimeoutNs @10 :UInt64;      # in place of hangTimeoutNs, if the host hung and left the device idle
  endedUnixNs @11 :UInt64;        # 0 if the trace was recovered, or is older
}
