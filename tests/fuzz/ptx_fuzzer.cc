#include <array>
#include <random>
#include <string>

#include "tests/fuzz/targets.h"

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  rewarp::fuzzPtx({data, size});
  return 0;
}

// Random bytes seldom get past the parser, so most mutations replace one word: by another of the input, or by an edge.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t room, unsigned seed) {
  constexpr std::array kEdges = {
      "0",          "1",          "-1",    "3",      "31",    "33",    "65536",
      "2147483647", "4294967295", "-4096", "b8",     "s16",   "u32",   "b64",
      "b128",       "f16",        "f64",   "pred",   "v2",    "v4",    "_",
      "{}",         "WARP_SZ",    "local", "shared", "param", "const", "9223372036854775808"};
  std::minstd_rand random(seed);
  std::string text(data, data + size);
  if (size == 0 || random() % 4 == 0) return LLVMFuzzerMutate(data, size, room);
  const char* const breaks = random() % 4 == 0 ? ";" : " \t\n.,;[]{}()<>+";
  const auto anyWord = [&] {
    const std::size_t begin = text.find_last_of(breaks, random() % size) + 1;
    return std::pair(begin, std::min(text.find_first_of(breaks, begin), size) - begin);
  };
  const auto [from, length] = anyWord();
  const std::string word = random() % 2 == 0 ? text.substr(from, length) : kEdges.at(random() % kEdges.size());
  const auto [at, replaced] = anyWord();
  return text.replace(at, replaced, word).copy(reinterpret_cast<char*>(data), room);
}
// NOLINTEND(readability-identifier-naming)
