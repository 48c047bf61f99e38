// Ways of a NaN or an infinity to an output, and values that only look like one. Tests find a line by its comment.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>

#include "tests/emulated/cases.cuh"

constexpr int kSide = 32;
constexpr int kCount = kSide * kSide;
constexpr int kOdd = 100;

using Floats = OnDevice<float>;

// Ones, but for one element.
std::vector<float> onesBut(float value, int place = kOdd) {
  return tabulate<float>(kCount, [=](int i) { return i == place ? value : 1; });
}

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), const Arguments&... arguments) {
  kernel<<<kSide, kSide>>>(arguments...);
}

__global__ void root(const float* in, float* out) {
  out[globalThread()] = sqrtf(in[globalThread()]);  // the root
}

__global__ void reciprocal(const float* in, float* out) {
  out[globalThread()] = 1 / in[globalThread()];  // the reciprocal
}

__global__ void scale(const float* in, float* out, float factor) {
  out[globalThread()] = in[globalThread()] * factor;  // the product
}

__global__ void add(const float* in, float* sum) { sum[globalThread()] += in[globalThread()]; }

__global__ void clamp(float* values) { values[globalThread()] = fminf(values[globalThread()], 10); }

__global__ void mask(float* scores, int firstKept) {
  if (static_cast<int>(threadIdx.x) > static_cast<int>(blockIdx.x) - firstKept) scores[globalThread()] = -INFINITY;
}

__global__ void softmax(const float* scores, float* shares) {
  const float* row = scores + blockIdx.x * kSide;
  float largest = row[0];
  for (int i = 1; i < kSide; ++i) largest = fmaxf(largest, row[i]);
  float sum = 0;
  for (int i = 0; i < kSide; ++i) sum += __expf(row[i] - largest);
  shares[globalThread()] = __expf(row[threadIdx.x] - largest) / sum;
}

// It reads all, and keeps only the upper half.
__global__ void dropLowerHalf(const float* in, float* out) {
  out[globalThread()] = globalThread() < kCount / 2 ? fminf(in[globalThread()], 0) : in[globalThread()];
}

__global__ void total(const float* in, float* sum) { atomicAdd(sum, in[globalThread()]); }

void showTotal(const Floats& values) {
  const Floats sum(1);
  launch(total, values.get(), sum.get());
  sum.values();  // the total is read
}

// Bad gradient, then weights, then the next loss.
void steps() {
  const Floats weights(onesBut(1)), gradients(kCount), moved(kCount);
  for (int step = 0; step < 4; ++step) {
    const Floats batch(onesBut(step == 1 ? -4 : 4));
    showTotal(weights);
    launch(root, batch.get(), gradients.get());
    check(cudaMemcpy(moved.get(), gradients.get(), kCount * sizeof(float), cudaMemcpyDeviceToDevice));
    launch(add, moved.get(), weights.get());
  }
}

void overflow() {
  const Floats in(onesBut(1e30F)), large(kCount), out(kCount);
  launch(scale, in.get(), large.get(), 1e20F);
  launch(softmax, large.get(), out.get());
  showTotal(out);
}

void masked(int firstKept) {
  const Floats scores(onesBut(2)), shares(kCount);
  launch(mask, scores.get(), firstKept);
  launch(softmax, scores.get(), shares.get());
  scores.values();
  showTotal(shares);
}

void maskFromHost() {
  const Floats scores(onesBut(2)), bias(onesBut(-INFINITY)), shares(kCount);
  launch(add, bias.get(), scores.get());
  launch(softmax, scores.get(), shares.get());
  scores.values();
  showTotal(shares);
}

void absorbed() {
  const Floats in(onesBut(0)), out(kCount);
  launch(reciprocal, in.get(), out.get());
  launch(clamp, out.get());
  showTotal(out);
}

// The root's NaN is the first, and shares a tensor with the infinity. It is dropped if it lies in the lower half.
void twoCauses(int place) {
  std::vector<float> values = onesBut(-1, place);
  values[kCount - 1] = 0;
  const Floats in(values), roots(kCount), inverses(kCount), out(kCount);
  launch(root, in.get(), roots.get());
  launch(reciprocal, roots.get(), inverses.get());
  launch(scale, inverses.get(), inverses.get(), 0.F);
  launch(dropLowerHalf, inverses.get(), out.get());
  showTotal(out);
}

// The math library picks these results as literals.
__global__ void logarithm(const float* in, float* out) { out[globalThread()] = logf(in[globalThread()]); }

__global__ void entropy(const float* in, float* out) {
  out[globalThread()] = in[globalThread()] * logf(in[globalThread()]);
}

__global__ void growth(const float* in, double* out) { out[globalThread()] = exp(800 - 800.0 * in[globalThread()]); }

__global__ void logOfGap(const float* high, const float* low, float* out) {
  out[globalThread()] = logf(high[globalThread()] - low[globalThread()]);
}

void gap() {
  const Floats high(onesBut(0)), low(kCount), out(kCount);
  launch(logOfGap, high.get(), low.get(), out.get());
  out.values();
}

void mathFunctions() {
  const Floats in(onesBut(0)), out(kCount);
  launch(logarithm, in.get(), out.get());
  showTotal(out);
  launch(entropy, in.get(), out.get());
  out.values();
  const OnDevice<double> doubles(kCount);
  launch(growth, in.get(), doubles.get());
  doubles.values();
}

__global__ void keepBest(const float* in, float* out) {
  out[globalThread()] = in[globalThread()] < 0.25F ? -INFINITY : in[globalThread()];
}

void threshold() {
  const Floats in(onesBut(0)), out(kCount);
  launch(keepBest, in.get(), out.get());
  out.values();
}

void distances() {
  const Floats edges(onesBut(1)), known(onesBut(INFINITY));
  launch(add, edges.get(), known.get());
  known.values();
}

void upload() {
  const Floats in(onesBut(NAN)), out(kCount);
  launch(root, in.get(), out.get());
  showTotal(out);
}

void pinned() {
  float* host = nullptr;
  check(cudaMallocHost(&host, kCount * sizeof(float)));
  std::ranges::copy(onesBut(NAN), host);
  const Floats in(kCount), out(kCount);
  constexpr std::size_t kRow = kSide * sizeof(float);
  check(cudaMemcpy2DAsync(in.get(), kRow, host + 1, kRow, kRow / 2, kSide, cudaMemcpyHostToDevice));  // the rows go up
  launch(root, in.get(), out.get());
  check(cudaMemcpyAsync(host, out.get(), kCount * sizeof(float), cudaMemcpyDeviceToHost));
  check(cudaDeviceSynchronize());
  expect(std::isnan(host[kOdd - 1]));
}

void filled() {
  const Floats values(kCount);
  check(cudaMemset(values.get() + kOdd, 0xFF, sizeof(float)));  // all bits are set
  showTotal(values);
}

void graph() {
  const Floats in(onesBut(-1)), roots(kCount), out(kCount);
  const Stream stream;
  cudaGraph_t captured = nullptr;
  cudaGraphExec_t graph = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  scale<<<kSide, kSide, 0, stream>>>(in.get(), in.get(), -1);
  root<<<kSide, kSide, 0, stream>>>(in.get(), roots.get());
  check(cudaMemcpyAsync(out.get(), roots.get(), kCount * sizeof(float), cudaMemcpyDeviceToDevice, stream));
  check(cudaStreamEndCapture(stream, &captured));
  check(cudaGraphInstantiate(&graph, captured));
  for (int turn = 0; turn < 2; ++turn) check(cudaGraphLaunch(graph, stream));
  check(cudaStreamSynchronize(stream));
  showTotal(out);
}

struct Halves {
  const float* in;
  int* marks;
  __half* out;
};

// No signature tells the types of these three.
extern "C" __global__ void narrow(Halves all) {
  all.marks[globalThread()] = -1 - globalThread();
  all.out[globalThread()] = __float2half(all.in[globalThread()]);
}

extern "C" __global__ void widen(const __nv_bfloat16* in, double* out) {
  out[globalThread()] = log(static_cast<double>(__bfloat162float(in[globalThread()])));
}

struct Particle {
  float mass;
  int partner;
};

__global__ void pair(Particle* particles, const float* masses) {
  particles[globalThread()] = {masses[globalThread()] * 2, -1 - globalThread()};
}

void untyped(float odd) {
  const Floats in(onesBut(odd));
  const OnDevice<int> marks(kCount);
  const OnDevice<__half> halves(kCount);
  launch(narrow, Halves{in.get(), marks.get(), halves.get()});
  marks.values();
  halves.values();
  const OnDevice<__nv_bfloat16> brains(
      tabulate<__nv_bfloat16>(kCount, [&](int i) { return i == 7 && odd > 1 ? -2 : 2; }));
  const OnDevice<double> doubles(kCount);
  launch(widen, brains.get(), doubles.get());
  doubles.values();
  const OnDevice<Particle> particles(kCount);
  launch(pair, particles.get(), in.get());
  particles.values();
}

// The integers lie in the cache line that the floats end in.
void sharedLine() {
  const Floats in(onesBut(1)), arena(kCount);
  check(cudaMemset(arena.get(), 0xFF, kSide * sizeof(float)));
  root<<<1, 5>>>(in.get(), arena.get());
  arena.values();
}

__global__ void pack(const float* in, unsigned char* workspace) {
  const int bits = __float_as_int(in[globalThread()]);
  for (int i = 0; i < 4; ++i) workspace[i * kCount + globalThread()] = bits >> i * 8;
}

__global__ void unpack(const unsigned char* workspace, float* out) {
  unsigned bits = 0;
  for (int i = 0; i < 4; ++i) bits |= static_cast<unsigned>(workspace[i * kCount + globalThread()]) << i * 8;
  out[globalThread()] = __uint_as_float(bits);
}

void workspace() {
  const Floats in(onesBut(-1)), roots(kCount), out(kCount);
  const OnDevice<unsigned char> bytes(kCount * sizeof(float));
  launch(root, in.get(), roots.get());
  launch(pack, roots.get(), bytes.get());
  launch(unpack, bytes.get(), out.get());
  showTotal(out);
}

// These two have the names that PyTorch's loss scaler gives its kernels.
namespace non_finite_check {
__global__ void unscale(float* gradients, float* found, float by) {
  if (!isfinite(gradients[globalThread()])) *found = 1;
  gradients[globalThread()] /= by;
}
}  // namespace non_finite_check

namespace amp_update_scale {
__global__ void reset(float* found) { *found = 0; }
}  // namespace amp_update_scale

void scaler(bool skips) {
  const Floats weights(onesBut(1)), gradients(kCount), found(1);
  for (const float factor : {1e38F, 1e30F}) {
    const Floats batch(onesBut(8));
    showTotal(weights);
    launch(scale, batch.get(), gradients.get(), factor);
    launch(non_finite_check::unscale, gradients.get(), found.get(), factor);
    showTotal(gradients);
    if (found.values().front() == 0 || !skips) launch(add, gradients.get(), weights.get());
    amp_update_scale::reset<<<1, 1>>>(found.get());
  }
}

__global__ void distanceIfHit(const float* squares, float* distances) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  distances[i] = squares[i] > 0 ? sqrtf(squares[i]) : INFINITY;
}

void missedRay() {
  const Floats squares(onesBut(-1)), distances(kCount);
  launch(distanceIfHit, squares.get(), distances.get());
  expect(std::isinf(distances.values()[kOdd]));
}

void nanArgument() {
  const Floats batch(onesBut(1)), scaled(kCount);
  launch(scale, batch.get(), scaled.get(), NAN);
  showTotal(scaled);
}

int main(int argc, char** argv) {
  return runCases(argc, argv,
                  {{"steps", steps},
                   {"overflow", overflow},
                   {"mask", [] { masked(0); }},
                   {"wholeRowMasked", [] { masked(1); }},
                   {"maskFromHost", maskFromHost},
                   {"absorbed", absorbed},
                   {"firstIsDropped", [] { twoCauses(kOdd); }},
                   {"twoCauses", [] { twoCauses(kCount - kOdd); }},
                   {"mathFunctions", mathFunctions},
                   {"gap", gap},
                   {"threshold", threshold},
                   {"distances", distances},
                   {"missedRay", missedRay},
                   {"nanArgument", nanArgument},
                   {"upload", upload},
                   {"pinned", pinned},
                   {"filled", filled},
                   {"graph", graph},
                   {"untyped", [] { untyped(1e6F); }},
                   {"untypedAndFinite", [] { untyped(1); }},
                   {"sharedLine", sharedLine},
                   {"workspace", workspace},
                   {"scaler", [] { scaler(true); }},
                   {"scalerIgnored", [] { scaler(false); }}});
}
