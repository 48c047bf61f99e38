// The time-outs and thresholds that change what rewarp records, replays or reports, each with its reason.
//
// Sizes that only tune speed stay beside their code, and the limits on input are in format/container/limits.h. Those of
// the patches for a GPU are in kernels/instrumentation/patches.cu, since device code cannot include this.
#pragma once

#include <chrono>

#include "format/base/bytes.h"

namespace rewarp::thresholds {

using namespace std::chrono_literals;

// Recording.

// A call may block in the driver until another thread acts, so its turn on a stream runs out. Two threads' work may
// then be recorded in another order than it was queued.
constexpr std::chrono::milliseconds kLongestTurnOnStream{250};

// The driver queues a blocking call's work within microseconds, and tells nobody when it has.
constexpr std::chrono::microseconds kHeadStartOfBlockingCall{200};

// How long a call that was handed a reused handle or address waits for the call that released it to be committed. That
// call may itself be stuck in the driver.
constexpr std::chrono::seconds kLongestRelease{1};

// The id of a thread that has ended is given out again once there are so many, which bounds all that is kept by thread.
constexpr std::uint32_t kThreadsUntilReuse = 1024;

// A recursive program may have ever new Python stacks. Past so many, calls get none.
constexpr std::size_t kMostPythonSites = 1 << 15;
constexpr std::size_t kDeepestPythonStack = 200;

// A snapshot keeps so many of the freed blocks that lived during a capture, for graphs that are yet to be instantiated.
constexpr std::size_t kSpareCapturedBlocks = 1 << 14;

// Up to this size, a buffer that kernels reach is read whole at each look.
constexpr std::uint64_t kLargestBufferAlwaysRead = 64 * kKiB;
// Of a larger one, a sync reads so much behind each pointer that a kernel was given.
constexpr std::uint64_t kCheckedBytesOfThread = 256;
constexpr std::uint64_t kLeastCheckedBytesOfPointer = 4 * kKiB;
// It reads the rest too while that has taken no more than the first, plus one part in so many of the program's time.
constexpr std::chrono::nanoseconds kFreeTimeOfWholeReads = 20ms;
constexpr std::int64_t kTimePerTimeOfWholeReads = 50;

// Enough to tell stale bytes from landed ones.
constexpr std::uint64_t kCheckedBytesOfHostRead = 256;

// Following the host through a page costs two signals for each access. It gets so many accesses, and earns more with
// each call. Without any, only its first touch of a page is seen.
constexpr std::uint64_t kMostFollowedAccesses = 2048;
constexpr std::uint64_t kFollowedAccessesPerCall = 8;
// A host that comes back to the same addresses so often in a row is polling.
constexpr std::uint64_t kRepeatsOfHostPoll = 8;

// Under emulation, each call looks for host writes to the sources of the newest uploads in flight, up to these limits.
constexpr std::size_t kMostWatchedUploads = 16;
constexpr std::uint64_t kMostWatchedUploadBytes = 1 << 20;

// How long a snapshot waits for an idle device, and how long until it tries again. Both double with each failure, so a
// device that never idles soon costs the program little.
constexpr auto kFirstDrainLimit = 1s;
constexpr auto kFirstSnapshotDelay = 2s;
constexpr std::uint32_t kDoublingsOfDrainLimit = 3;
constexpr std::uint32_t kDoublingsOfSnapshotDelay = 8;

// Once the device is idle, threads that waited for it need a moment to return.
constexpr auto kTimeToLeaveCalls = 100ms;

// Libraries such as cuDNN use a second stream only to set up. After so little work there, and so much on one stream
// alone, the device order is not worth its cost.
constexpr std::uint64_t kWorkAloneUntilPause = 4096;
constexpr std::uint32_t kMostSwitchesOfSetup = 64;

// Past this share of the window, a snapshot no longer waits for one of the program's own syncs.
constexpr double kShareOfWindowUntilSnapshot = 1.25;
// Before that, a rank takes no snapshot at a cut of its job: it does not know the rate of collectives well enough.
constexpr double kShareOfWindowUntilCut = 0.2;

// Recording with --chaos.

// Far longer than a launch takes, so that other work overtakes; short enough to spend many.
constexpr std::chrono::nanoseconds kShortestChaosDelay = 5ms;
constexpr std::chrono::nanoseconds kLongestChaosDelay = 50ms;

// Beyond this, delays get half of the time that has passed.
constexpr std::chrono::nanoseconds kFirstChaosBudget = 500ms;

// A race shows when a few are starved and the rest run on. The victims change with each epoch.
constexpr std::uint64_t kOneChaosVictimIn = 3;
constexpr std::uint64_t kOperationsOfChaosEpoch = 2048;

// The watchdog.

// A longer gap between two looks means that the supervisor was stopped, and the job most likely with it.
constexpr std::chrono::nanoseconds kLongestWatchdogStep = 200ms;

// Work is quick if its kernel was seen to end this soon after a launch, or if it moves no more than so many bytes. A
// stream reports only once for so many quick pieces, and a thread of the recorder's asks after the rest.
constexpr std::chrono::nanoseconds kLongestQuickWork = 5ms;
constexpr std::uint64_t kLargestQuickCopy = 64 * kMiB;
constexpr std::uint32_t kQuickWorkPerReport = 32;
constexpr auto kTimeBetweenQueries = 20ms;

// How long a process that is about to end waits for the supervisor to take its stacks.
constexpr std::chrono::nanoseconds kTimeForStacks = 10s;

// A thread that stays this long in one call at a hang is stuck in it.
constexpr auto kTimeInOneCall = 50ms;

// The driver may hold any copy behind the call that is stuck, so saving memory at a hang is given up.
constexpr auto kTimeForFirstHangMemory = 2s;
constexpr auto kTimeForAllHangMemory = 30s;

// A stream's queue in the driver is shorter, so older work has ended.
constexpr std::size_t kDeepestStreamQueue = 4096;

// No queue this short is full. A call that is stuck all the same waits for the device to drain.
constexpr std::size_t kShortStreamQueue = 128;

// Some hosts poll with small downloads. That those end is no progress.
constexpr std::uint64_t kLargestPollingDownload = 4 * kKiB;

// The supervisor.

// A batch system signals each process in turn. A signal that reaches the next one this soon was meant for all.
constexpr std::chrono::nanoseconds kTimeToSignalAll = 50ms;

// How long the processes that a recorded program leaves behind get to start CUDA.
constexpr auto kTimeForOrphans = 2s;

// Emulation.

// Work runs alone until it seems to wait for other work: after so many rounds of only polling, or this long for a
// kernel that stays busy while it waits.
constexpr std::uint64_t kEmulatedIdleRoundsBeforeOverlap = 64;
constexpr auto kLongestEmulatedAlone = 2s;
// The same beside a collective that waits for its other ranks.
constexpr auto kLongestEmulatedWaitForRanks = 250ms;

// A rank that makes a call so long after another is named as late. Hosts' clocks are taken to agree better than that.
constexpr auto kLateRank = 1s;
// Traces that lie further apart in time are of different runs, whatever their keys.
constexpr auto kWidestGapOfJob = 60s;
// Of a rank's unfinished collectives, the lineup follows so many of the newest.
constexpr std::size_t kMostPendingCollectives = 1024;
// Orders of its threads' calls that `fuzz` tries on the whole job, for each rank.
constexpr std::size_t kMostSwapsOfCollectives = 8;

// Replay.

// Work that has not ended by then, plus twice its recorded duration, may wait for later work, which is started beside
// it.
constexpr std::chrono::milliseconds kTimeBeforeOverlap{250};

// A kernel that once did not end alone will most likely not again, so it is given this much less time.
constexpr int kRepeatedOverlapDivisor = 16;

// After each step, work that waited gets this long to notice. Otherwise it would overlap with steps that it need not.
constexpr std::chrono::nanoseconds kGraceForReleasedWork = 2ms;

// Bounds a duration that the device did not time: the host may have been busy for hours before it asked for the result.
constexpr std::chrono::nanoseconds kLongestGuessedDuration = 5s;

// The default of --hang-timeout: longer than nearly any kernel, and short enough to wait for.
constexpr std::chrono::seconds kTimeBeforeHang{10};

// A kernel whose accesses are observed on a GPU gets this much more time before it counts as hung.
constexpr int kSlowdownOfPatches = 10;

// The instructions that may run with nothing ending: about half a minute of the CPU engine's time, plus all that the
// recorded GPU could have done in the recorded time.
constexpr std::uint64_t kStepBudget = std::uint64_t{1} << 31;
constexpr std::uint64_t kStepsPerMultiprocessorNs = 8;

// Beyond the hang timeout, before a silent worker is killed: its driver call may be slow and not stuck.
constexpr std::chrono::seconds kDriverAllowance{50};

// The old and new bytes of the smallest block that the recorder compares. A larger change is data, not a flag.
constexpr std::uint64_t kLargestHostSignal = 512;

// A kernel that takes this much longer than it did most likely waited for a flag of the host's.
constexpr std::chrono::milliseconds kNoticeableWaitForHost{10};

// At a hang: long enough for every warp that loops to pass a patch, also on a GPU that is shared.
constexpr std::chrono::milliseconds kTimeBetweenLooksAtWarps{100};

// Kernels that their patches have not ended by then never reach one.
constexpr std::chrono::seconds kTimeToStopKernels{1};

// To see whether a launch varies, it is run again in place so often, and then under so many orders of its threads.
constexpr int kRepeatsOfControl = 3;
constexpr std::uint64_t kShufflesOfControl = 4;

// The bytes that such work writes are kept on the host, three times over.
constexpr std::uint64_t kLargestControl = kGiB;

// So many launches stand for their kernel. If that leaves outputs unexplained, more are tried of those that add floats
// atomically, since a first step often adds only zeros.
constexpr std::size_t kLaunchesTriedForVariation = 3;
constexpr std::size_t kLaunchesTriedForDrift = 64;

// Each batch is a run, and the search ends with the one that finds the kernel.
constexpr std::size_t kKernelsTriedAtOnce = 16;

// How far two numbers of a type may lie apart, relative to their size, for the difference to pass as their last digits,
// or as small. The bounds for doubles are so tight that a wrong float cannot pass for the low half of one.
struct FloatType {
  std::size_t bytes;
  int mantissaBits;
  double lastDigits;
  double small;
};
constexpr FloatType kFloatTypes[] = {{4, 23, 1e-4, 5e-2}, {8, 52, 1e-11, 1e-10}, {2, 10, 0, 5e-2}, {2, 7, 0, 5e-2}};

// Bytes that read as more subnormal numbers than this are most likely not floating-point at all.
constexpr std::uint64_t kNormalsPerSubnormal = 4;

// The CPU engine. Saved schedules depend on these, and the frozen digests guard them.

// Long enough to hide the cost of a switch, and short enough for a warp that spins to give way.
constexpr std::uint32_t kInstructionsOfTurn = 4096;

// A path yields after so many turns in front of others, as lanes that hold a lock must get to run. A turn of waiting
// counts as several.
constexpr std::uint32_t kTurnsBeforeYield = 64;
constexpr std::uint32_t kWeightOfWaiting = 16;

// A turn that is longer did work, even if it ended in a poll.
constexpr std::uint32_t kLongestWaitingTurn = 2048;

// Some spin loops are not recognised as waiting, so more blocks also start after this many rounds in which none ended.
constexpr std::uint64_t kRoundsBeforeMoreBlocks = 1024;

// Threads that wait this long most likely wait for those at the trigger, and not for the clock.
constexpr std::uint64_t kLongestTriggerHoldNs = 1'000'000;

// So that other blocks flow past those that a rule holds.
constexpr std::uint64_t kBlocksBesideHeld = 16;

// Other threads may wait for the held ones in a loop that is not recognised as waiting.
constexpr std::uint64_t kRoundsOfLongestHold = 1 << 14;

// Late copies and products. One that is awaited lands after so many rounds even if some thread never seems to wait.
// With a seed, a chain of them moves once in so many rounds. A longer chain lands its oldest, which bounds memory.
constexpr std::uint64_t kRoundsOfAwaitedWork = 256;
constexpr std::uint64_t kRoundsOfLateWork = 4;
constexpr std::size_t kMostLateWorkOfChain = 1024;

// Stale loads. A write is seen by all once so many loads have passed it over, of which one in a waiting loop counts as
// several; or once it has more readers, or more later writes to its 16 bytes, than are remembered.
constexpr std::uint32_t kMostPassesOfWrite = 64;
constexpr std::uint32_t kPassesOfWaitingLoad = 16;
constexpr std::size_t kMostReadersOfWrite = 8;
constexpr std::size_t kMostWritesOfHistory = 8;

// The proof of a hang. These count quiet rounds. Observing stores is slow, so windows for threads that store come later
// and are shorter.
constexpr std::uint64_t kFirstProofWindow = 16;
constexpr std::uint64_t kFirstProofWindowWithStores = 1024;
constexpr std::uint64_t kQuietPerRoundWithStores = 32;

// From here on a window uses the fair order: under a shuffled one, many warps never all return at the same time.
constexpr std::uint64_t kFirstFairProofWindow = 4096;

// A state may repeat under one order only. So it is a hang only if it comes back after other orders were tried.
constexpr std::uint64_t kRoundsOfPerturbation = 512;
constexpr std::uint64_t kRoundsOfSeed = 32;
constexpr std::uint64_t kMostPerturbations = 8;

// Threads that store more different values than this are taken to make progress.
constexpr std::size_t kMostValuesOfProof = 1 << 16;

// Bounds memory. A launch with more is reported as checked in part.
constexpr std::size_t kMostRacesOfLaunch = 256;

// Fuzzing.

// Delays on a GPU. A block is held for the sake of other blocks or launches, which take longer to start than a warp to
// run.
constexpr std::int64_t kCyclesOfWarpDelay = 100'000;
constexpr std::int64_t kCyclesOfBlockDelay = 1'000'000;

// Handing launches of a GPU to the CPU engine: the time that a campaign gives it, unless --time gives it a third of its
// own. Flips and shrinking may take as long again.
constexpr std::chrono::seconds kTimeOfHandOvers{10};
constexpr std::int64_t kTimePerTimeOfHandOvers = 3;
// The launches share one part in so many of that for their first run, since each later run costs two such.
constexpr std::int64_t kTimePerFirstRunOfHandOvers = 3;
// With more launches than this, a share would hardly hold a block.
constexpr std::size_t kMostHandOvers = 64;
// Few enough to list in a schedule. More blocks seldom do anything new.
constexpr std::size_t kLargestSample = 512;
// The host holds what a launch has fetched from the GPU, and as much for its control.
constexpr std::uint64_t kMostFetchedBytes = 2 * kGiB;

// A loop has the same race at every turn. So many of its pairs are put in the other order.
constexpr std::size_t kPairsOfRace = 3;

// On a GPU a wrong output is put down to a schedule only if it comes again in so many runs, and in none of as many in
// the recorded order.
constexpr std::uint64_t kControlRuns = 3;

// Each host thread that is made late costs an analysis of the whole trace.
constexpr std::size_t kMostLateThreads = 32;
// So does each order that swaps two single calls. A long trace gets fewer: the last limit is on calls in all of them.
constexpr std::size_t kMostAnalysedCallSwaps = 16;
constexpr std::size_t kCallsOfAnalysedSwaps = 200'000;
// A call is swapped with the newest few calls of other threads on its stream or event.
constexpr std::size_t kRivalsOfCall = 16;
constexpr std::size_t kMostCallSwaps = 1024;

// So many launches of each of so many kernels are perturbed in one run. On a GPU a delayed launch takes milliseconds.
constexpr std::size_t kLaunchesOfKernel = 4;
constexpr std::size_t kKernelsOfGpuRun = 8;
constexpr std::size_t kKernelsOfCpuRun = 64;

// A run takes the newest of a few orders. Most of what one of many shards draws is another's, so it compares fewer.
constexpr std::uint64_t kCandidates = 4;
constexpr std::uint64_t kCandidatesOfAllShards = 32;

// A campaign has run out of orders after so many draws with nothing new. The second misses a shard once in 10^13 times,
// if there is anything left for it.
constexpr std::uint64_t kDrawsForNewOrder = 8;
constexpr std::uint64_t kDrawsPerShard = 32;

// Each attempt to drop rules is a run, and a schedule that is not the shortest still shows the bug.
constexpr std::uint64_t kMostShrinkAttempts = 200;
constexpr std::uint64_t kMostBriefShrinkAttempts = 12;

// Where timing has a part, a schedule is kept only if it shows the finding each time, and other seeds are tried for one
// that does.
constexpr std::uint64_t kTriesOfShrinkAttempt = 4;
constexpr std::uint64_t kTriesOfSeed = 10;
constexpr std::uint64_t kOtherSeeds = 12;

// For the report of how often such a schedule repeats: a percentage, unless that takes too long.
constexpr std::uint64_t kTriesOfRate = 100;
constexpr std::chrono::seconds kTimeOfRate{10};

// A batch system ends a job by a signal to each of its processes in turn. A live run that it fails is no finding, so a
// failure counts only once the command has been left alone for a moment.
constexpr std::chrono::milliseconds kTimeForSignal{250};

// A GPU holds no more kernels at once, so a longer chain of dependent launches is never all in flight.
constexpr std::size_t kMostKernelsInFlight = 128;

// Threads that fault together do so close by; a pointer that trimming left out as zero would lead elsewhere.
constexpr std::uint64_t kNearFault = kGiB;

// The search for the first NaN. A launch that is tried with other input gets so long, beyond four times its recorded
// time.
constexpr std::chrono::seconds kTimeOfExperiment{20};
// One run tries at most so many launches, and one NaN is followed through so many such runs.
constexpr std::size_t kMostExperimentsOfRun = 256;
constexpr std::size_t kMostRunsOfTrail = 12;
// Each operation that is blamed takes several runs.
constexpr std::size_t kMostNanOrigins = 6;

// `diff`. Other input changes a byte of a launch's result if it does so in each of so many tries, in none of which the
// byte varies by itself. Chance does that once in 2^31 times at most.
constexpr int kTriesOfSubstitution = 16;
// One run brings back about so many bytes for a closer look.
constexpr std::uint64_t kBytesOfLook = 256 << 20;
// A word that lies so near a trace's memory is taken for an address, such as one in the device's heap.
constexpr std::uint64_t kNearMemory = 64 * kGiB;
// Recordings that have parted are in line again where so many steps agree, within so many.
constexpr std::size_t kStepsThatRejoin = 3;
constexpr std::size_t kMostStepsApart = 20'000;
// A number that the host made from drifted outputs may have drifted so many times as far as those.
constexpr double kDriftThroughHost = 16;
constexpr double kMostDriftThroughHost = 0.01;
// A launch that writes more is not tried with other input: the host holds four copies.
constexpr std::uint64_t kLargestSubstitution = 4 * kGiB;

}  // namespace rewarp::thresholds
