// What device code can say besides arithmetic on arrays.
#include <cmath>

#include "tests/emulated/cases.cuh"

constexpr int kThreads = 48;

__host__ __device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__host__ __device__ __noinline__ int negated(int n) { return -n; }
__device__ int (*operations[])(int) = {fibonacci, negated};

__global__ void callThroughTable(int* results) { results[threadIdx.x] = operations[threadIdx.x % 2](threadIdx.x % 9); }

void calls() {
  const OnDevice<int> results(kThreads);
  callThroughTable<<<1, kThreads>>>(results.get());
  expect(results.values() == tabulate<int>(kThreads, [](int i) { return (i % 2 == 0 ? fibonacci : negated)(i % 9); }));
}

struct Square {
  __device__ explicit Square(int length) : side(length) {}
  __device__ virtual ~Square() {}  // NOLINT(modernize-use-equals-default): nvcc warns of __device__ on that
  __device__ virtual int size() const { return side * side; }
  int side;
};

struct Cube : Square {
  using Square::Square;
  __device__ int size() const override { return side * Square::size(); }
};

__global__ void makeShapes(Square** shapes) {
  shapes[threadIdx.x] = threadIdx.x % 3 == 0 ? new Cube(globalThread()) : new Square(globalThread());
}

__global__ void measureShapes(Square** shapes, int* sizes) {
  sizes[threadIdx.x] = shapes[threadIdx.x]->size();
  delete shapes[threadIdx.x];
}

void heapAndVirtuals() {
  const OnDevice<Square*> shapes(kThreads);
  const OnDevice<int> sizes(kThreads);
  makeShapes<<<1, kThreads>>>(shapes.get());
  measureShapes<<<1, kThreads>>>(shapes.get(), sizes.get());
  expect(sizes.values() == tabulate<int>(kThreads, [](int i) { return i % 3 == 0 ? i * i * i : i * i; }));
}

struct Message {
  char text[21];
  short step;
  double scale;
};

__global__ void readMessage(char tag, const __grid_constant__ Message message, Message copy, int* results) {
  copy.text[threadIdx.x % 3] = tag;
  const unsigned at = threadIdx.x * message.step % sizeof message.text;
  results[threadIdx.x] = static_cast<int>(message.text[at] * copy.scale) + copy.text[threadIdx.x % 2];
}

void structParameters() {
  const Message message{"twenty letters long.", 5, 0.5};
  const OnDevice<int> results(kThreads);
  readMessage<<<1, kThreads>>>('!', message, message, results.get());
  const auto wanted = [&](int i) {
    return message.text[i * 5 % 21] / 2 + (i % 2 == i % 3 ? '!' : message.text[i % 2]);
  };
  expect(results.values() == tabulate<int>(kThreads, wanted));
}

template <class T>
__host__ __device__ T blend(T x) {
  return std::sin(x * 40000) + std::exp(x / 7) + std::log(x) * std::sqrt(x) + std::pow(x, T(1.5)) + std::erf(x / 9) +
         std::atan2(x, T(3)) + std::fmod(x, T(0.75));
}

// Whole numbers come back, since the last digits may differ from a GPU's.
template <class T>
__global__ void compareBlends(const T* wanted, T tolerance, int* close) {
  close[threadIdx.x] = std::abs(blend(T(threadIdx.x + 1)) / wanted[threadIdx.x] - 1) < tolerance;
}

template <class T>
void mathematics() {
  const OnDevice<T> wanted(tabulate<T>(kThreads, [](int i) { return blend(T(i + 1)); }));
  const OnDevice<int> close(kThreads);
  compareBlends<<<1, kThreads>>>(wanted.get(), 16 * std::numeric_limits<T>::epsilon(), close.get());
  expect(close.values() == std::vector(kThreads, 1));
}

__global__ void greet() { printf("%s %d, %5.2f, %llx, %c\n", "thread", globalThread(), 2.5F, 1ULL << 40, 'z'); }

void printing() {
  std::puts("before");
  greet<<<1, 1>>>();
  check(cudaDeviceSynchronize());
  std::puts("after");
}

int main(int argc, char** argv) {
  return runCases(argc, argv,
                  {{"calls", calls},
                   {"heap-and-virtuals", heapAndVirtuals},
                   {"struct-parameters", structParameters},
                   {"floats", mathematics<float>},
                   {"doubles", mathematics<double>},
                   {"printing", printing}});
}
