// A small training loop for `rewarp diff`. Words on the command line change one thing each, most of them in step 3.
// "timing" changes only what is no difference: addresses, leftovers, polls, repeats and the order of streams.
#include <cstdint>
#include <set>
#include <string>
#include <thread>

#include "tests/emulated/cases.cuh"

constexpr int kCount = 1024;
constexpr int kThreads = 128;
constexpr int kBlocks = kCount / kThreads;
constexpr std::size_t kBytes = kCount * sizeof(float);
constexpr int kChangedStep = 3;
#ifdef REBUILT
constexpr float kDecay = 0.75F;
#else
constexpr float kDecay = 0.5F;
#endif

std::set<std::string> words;
bool has(const char* word) { return words.contains(word); }

// As frameworks pass them: with pointers to the host, and tables that are not full.
struct Settings {
  const void* owner;
  float scales[6];
  int used;
  int count;
};

struct Table {
  float* buffers[2];
  int unused[12];
};

__constant__ float bias;

__global__ void forward(const float* batch, const float* weights, float* out, Settings settings) {
  const int i = globalThread();
  if (i < settings.count) out[i] = batch[i] * weights[i] * settings.scales[settings.used] + bias;
}

__global__ void accumulate(const float* values, float* sums) {
  atomicAdd(&sums[globalThread() % 8], values[globalThread()]);
}

__global__ void subtract(const float* from, const float* what, float* out) {
  out[globalThread()] = from[globalThread()] - what[globalThread()];
}

__global__ void add(const float* one, const float* other, float* out) {
  out[globalThread()] = one[globalThread()] + other[globalThread()];
}

__global__ void update(const Table* table, const float* sums, double rate) {
  const int i = globalThread();
  table->buffers[0][i] -= static_cast<float>(rate) * (table->buffers[1][i] * kDecay + sums[i % 8] / kCount);
}

__global__ void gather(const float* values, const int* indices, float* out) {
  out[globalThread()] = values[indices[globalThread()]];
}

__global__ void scale(float* values, float factor) { values[globalThread()] *= factor; }

template <class T>
T* allocate(std::size_t bytes) {
  T* memory = nullptr;
  if (has("timing")) check(cudaMalloc(&memory, 3 * bytes + 512));
  check(cudaMalloc(&memory, bytes));
  return memory;
}

float valueAt(int step, int i) { return static_cast<float>((step * 7919 + i * 104729) % 1999 - 999) / 731.0F; }

class Training {
 public:
  Training() {
    check(cudaMallocHost(&pinned_, kBytes));
    if (has("cleared")) check(cudaMemset(out_, 1, kBytes));
    const auto data = tabulate<float>(8 * kCount, [](int i) { return valueAt(11, i); });
    check(cudaMemcpy(targets_, data.data(), 8 * kBytes, cudaMemcpyHostToDevice));
    check(cudaMemcpy(weights_, data.data() + 5, kBytes, cudaMemcpyHostToDevice));
    check(cudaDeviceSynchronize());
  }

  void step(int number) {
    number_ = number;
    upload();
    Settings settings;
    std::memset(&settings, has("timing") ? 0x3C + number : 0x11, sizeof settings);
    settings.owner = has("timing") ? static_cast<const void*>(this) : &words;
    settings.used = 2;
    settings.scales[2] = changes("constant") ? 1.5F : 1.25F;
    settings.count = kCount;
    for (int i = has("timing") && number == 1 ? 3 : 1; i > 0; --i)
      forward<<<kBlocks, kThreads>>>(batch_, weights_, out_, settings);  // the forward pass
    if (changes("extra")) scale<<<kBlocks, kThreads>>>(out_, 2);
    const float* target = targets_ + (changes("slice") ? 0 : number * kCount);
    const auto error = changes("kernel") ? add : subtract;
    const int threads = changes("shape") ? kThreads / 2 : kThreads;
    error<<<kCount / threads, threads>>>(changes("swapped") ? target : out_, changes("swapped") ? out_ : target,
                                         error_);
    sum();
    update<<<kBlocks, kThreads>>>(table_, sums_,
                                  changes("rate") ? 0.02
                                  : has("host")   ? 0.01 + std::abs(loss_) * 1e-5
                                                  : 0.01);
    while (has("timing") && cudaStreamQuery(nullptr) != cudaSuccess) continue;
    if (has("timing")) download(weights_, 3);
    loss_ = download(sums_, 1).front();
  }

  void finish() { download(weights_, kCount); }

 private:
  bool changes(const char* word) const { return has(word) && number_ == kChangedStep; }

  void upload() {
    for (int i = 0; i < kCount; ++i) pinned_[i] = valueAt(number_, i);
    if (changes("batch")) std::fill_n(pinned_ + 100, 3, 4.0F);
    check(cudaMemcpyAsync(batch_, pinned_, kBytes, cudaMemcpyHostToDevice));  // the batch
    Table table{{weights_, error_}, {}};
    std::fill_n(table.unused, 12, has("timing") ? number_ + 1 : 0);
    check(cudaMemcpy(table_, &table, sizeof table, cudaMemcpyHostToDevice));
    const float value = changes("symbol") ? 0.25F : 0.125F;
    check(cudaMemcpyToSymbol(bias, &value, sizeof value));
    check(cudaMemset(sums_, changes("fill") ? 0x3F : 0, 8 * sizeof(float)));
    check(cudaDeviceSynchronize());
  }

  // With "drift", two streams add to the same words, and in another order with "timing".
  void sum() {
    if (!has("drift")) {
      scale<<<1, 8>>>(sums_, 1);
      return add<<<1, 8>>>(sums_, error_, sums_);
    }
    check(cudaDeviceSynchronize());
    for (const int turn : {0, 1}) {
      const int half = turn ^ has("timing");
      accumulate<<<kBlocks / 2, kThreads, 0, streams_[half]>>>(error_ + half * kCount / 2, sums_);
      check(cudaDeviceSynchronize());
    }
  }

  int number_ = 0;
  float loss_ = 0;
  float* pinned_ = nullptr;
  float* weights_ = allocate<float>(kBytes);
  float* targets_ = allocate<float>(8 * kBytes);
  float* batch_ = allocate<float>(kBytes);
  float* out_ = allocate<float>(kBytes);
  float* error_ = allocate<float>(kBytes);
  float* sums_ = allocate<float>(256);
  Table* table_ = allocate<Table>(sizeof(Table));
  Stream streams_[2];
};

// Four threads do the same on their own data. With "timing" they go in the other order.
void inThreads() {
  for (int turn = 0; turn < 4; ++turn) {
    const int worker = has("timing") ? 3 - turn : turn;
    std::thread([=] {
      const OnDevice<float> values(tabulate<float>(kCount, [=](int i) { return valueAt(worker, i); }));
      for (int i = 0; i < 3; ++i)
        scale<<<kBlocks, kThreads>>>(values.get(), has("constant") && worker == 1 && i == 2 ? 5.0F : 3.0F);
      values.values();
    }).join();
  }
}

void lookUp() {
  std::vector<int> places = countingFrom(0, kCount);
  if (has("wild")) places[17] = 1 << 30;
  const OnDevice<float> values(kCount);
  const OnDevice<float> out(kCount);
  const OnDevice<int> indices(places);
  gather<<<kBlocks, kThreads>>>(values.get(), indices.get(), out.get());
  out.values();
}

void inManagedMemory() {
  float* values = nullptr;
  check(cudaMallocManaged(&values, kBytes));
  for (int i = 0; i < kCount; ++i) values[i] = has("batch") && i == 9 ? 7 : 1;
  scale<<<kBlocks, kThreads>>>(values, 2);
  check(cudaDeviceSynchronize());
}

int main(int argc, char** argv) {
  words = {argv + 1, argv + argc};
  if (has("threads")) {
    inThreads();
  } else if (has("lookup")) {
    lookUp();
  } else if (has("managed")) {
    inManagedMemory();
  } else {
    Training training;
    for (int step = 0; step < (has("longer") ? 7 : 5); ++step) training.step(step);
    if (has("finish")) training.finish();
  }
  check(cudaGetLastError());
}
