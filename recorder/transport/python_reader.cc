#include "recorder/transport/python_reader.h"

#include <fmt/core.h>
#include <sys/uio.h>

#include <algorithm>
#include <bit>

namespace rewarp {
namespace {

constexpr std::uint64_t kNone = UINT64_MAX;

// clang-format off
constexpr PythonReader::Layout kLayouts[] = {
    //   thread state      frame              code object              string   lists
    {10, 176, 24, kNone,   24, 32, 96, kNone, 40, 104, 112, 120, 0,    48, 72,  32, 8},
    {11, 152, 56, 8,       48, 32, 56, 69,    72, 112, 120, 136, 184,  48, 72,  40, 16},
    {12, 136, 56, 0,       8,  0,  56, 70,    68, 112, 120, 136, 192,  40, 56,  40, 72},
    {13, 152, 72, kNone,   8,  0,  56, 70,    68, 112, 120, 136, 200,  40, 56,  kNone, kNone},
    {14, 152, 72, kNone,   8,  0,  56, 74,    68, 112, 120, 136, 208,  40, 56,  kNone, kNone},
};
// clang-format on

// The same in all those versions.
constexpr std::uint64_t kNextThread = 8;
constexpr std::uint64_t kLength = 16;  // of a string or of bytes
constexpr std::uint64_t kStringState = 32;
constexpr std::uint64_t kDataOfBytes = 32;
constexpr std::uint8_t kFirstOwnerOfShims = 3;  // frames that only mark where C calls the interpreter

// In the runtime's table for debuggers.
constexpr std::uint64_t kIsFreeThreaded = 16;
constexpr std::uint64_t kOffsetOfFirstInterpreter = 40;
constexpr std::uint64_t kOffsetOfFirstThread = 72;

constexpr std::size_t kMostThreads = 1 << 14;
constexpr std::uint64_t kLongestText = 4 * kKiB;
constexpr std::uint64_t kLargestLineTable = 16 * kMiB;

std::uint64_t ownWord(std::uint64_t address) { return loadUnaligned<std::uint64_t>(pointerTo(address)); }

// Python keeps the bytes of a path that are no UTF-8 as these surrogates.
void appendUtf8(std::uint32_t letter, std::string& to) {
  if (letter < 0x80 || (letter >= 0xdc80 && letter <= 0xdcff)) return to.push_back(static_cast<char>(letter));
  int following = letter < 0x800 ? 1 : letter < 0x10000 ? 2 : 3;
  to.push_back(static_cast<char>(0xff80U >> following | letter >> 6 * following));
  while (following-- > 0) to.push_back(static_cast<char>(0x80 | (letter >> 6 * following & 0x3f)));
}

// Pairs of a length in bytes and a step in lines. Both of these give 0 for an instruction that has no line.
std::uint32_t lineInPairs(ByteView table, std::uint32_t line, std::uint64_t offset) {
  for (std::size_t i = 0; i + 1 < table.size(); i += 2) {
    const auto step = std::bit_cast<std::int8_t>(table[i + 1]);
    if (step != INT8_MIN) line += step;
    if (offset < table[i]) return step == INT8_MIN ? 0 : line;
    offset -= table[i];
  }
  return 0;
}

std::int32_t signedVarint(ByteView bytes) {
  std::uint32_t value = 0;
  for (std::size_t i = 0; i < std::min<std::size_t>(bytes.size(), 5); ++i) {
    value |= (bytes[i] & 0x3fU) << 6 * i;
    if ((bytes[i] & 0x40) == 0) break;
  }
  return static_cast<std::int32_t>(value >> 1) * ((value & 1) != 0 ? -1 : 1);
}

// From 3.11 on. Only the first byte of an entry has its top bit set. It holds the entry's form and its length.
std::uint32_t lineInLocations(ByteView table, std::uint32_t line, std::uint64_t offset) {
  constexpr unsigned kSameLine = 10;
  constexpr unsigned kFirstWithVarint = 13;
  constexpr unsigned kNoLocation = 15;
  for (std::size_t i = 0; i < table.size(); ++i) {
    if ((table[i] & 0x80) == 0) continue;
    const unsigned form = table[i] >> 3 & 15;
    if (form > kSameLine && form < kFirstWithVarint) line += form - kSameLine;
    if (form >= kFirstWithVarint && form < kNoLocation) line += signedVarint(table.subspan(i + 1));
    const std::uint64_t length = 2 * ((table[i] & std::uint64_t{7}) + 1);
    if (offset < length) return form == kNoLocation ? 0 : line;
    offset -= length;
  }
  return 0;
}

}  // namespace

std::optional<PythonReader> PythonReader::find(pid_t process, const Lookup& lookup) {
  const std::uint64_t runtime = lookup("_PyRuntime");
  if (runtime == 0) return std::nullopt;
  PythonReader reader(process, {}, runtime);
  const std::uint64_t version = lookup("Py_Version");  // which came with 3.11, and Py_NewRef with 3.10
  if (version == 0 && lookup("Py_NewRef") == 0) throw Unknown("this Python is older than 3.10");
  const int minor = version == 0 ? 10 : reader.word<std::uint8_t>(version + 2);
  const auto* layout = std::ranges::find(kLayouts, minor, &Layout::minorVersion);
  if (layout == std::end(kLayouts)) throw Unknown(fmt::format("Python 3.{} is newer than rewarp", minor));
  if (lookup("PyModule_Create2TraceRefs") != 0) throw Unknown("this Python is built to trace references");
  reader.layout_ = *layout;
  if (layout->firstInterpreter != kNone) return reader;
  if (reader.word(runtime + kIsFreeThreaded) != 0) throw Unknown("this Python is free-threaded");
  reader.layout_.firstInterpreter = reader.word(runtime + kOffsetOfFirstInterpreter);
  reader.layout_.firstThread = reader.word(runtime + kOffsetOfFirstThread);
  return reader;
}

void PythonReader::read(std::uint64_t address, std::span<std::uint8_t> into) const {
  if (process_ == kOwnMemory) {
    copyBytes({pointerTo(address), into.size()}, into.data());
    return;
  }
  const iovec local{into.data(), into.size()};
  const iovec remote{pointerTo(address), into.size()};
  process_vm_readv(process_, &local, 1, &remote, 1, 0);
}

std::map<std::uint64_t, std::uint64_t> PythonReader::threads() const {
  std::map<std::uint64_t, std::uint64_t> states;
  const std::uint64_t interpreter = word(runtime_ + layout_.firstInterpreter);
  std::uint64_t state = interpreter == 0 ? 0 : word(interpreter + layout_.firstThread);
  for (std::size_t count = 0; state != 0 && count < kMostThreads; ++count) {
    states[word(state + layout_.threadId)] = state;  // one that is being started has its parent's id, and comes first
    state = word(state + kNextThread);
  }
  return states;
}

// `pass` is given the address of each frame, and `visit` those that run Python.
template <class Load, class Pass, class Visit>
void PythonReader::walk(std::uint64_t threadState, std::size_t most, Load load, Pass pass, Visit visit) const {
  constexpr std::uint64_t kTagBits = 3;
  const Layout layout = layout_;  // in registers
  std::uint64_t frame = load(threadState + layout.topFrame);
  if (frame != 0 && layout.frameInCFrame != kNone) frame = load(frame + layout.frameInCFrame);
  for (; frame != 0 && most > 0; frame = load(frame + layout.previous), --most) {
    pass(frame);
    if (layout.owner != kNone && load(frame + layout.owner - 7) >> 56 >= kFirstOwnerOfShims) continue;
    const std::uint64_t code = load(frame + layout.code) & ~kTagBits;
    const std::uint64_t instruction = load(frame + layout.instruction);
    // 3.10 counts instructions of two bytes, where the others point at one.
    visit(Frame{code, layout.bytecode == 0 ? code + 2 * (instruction & UINT32_MAX) : instruction});
  }
}

void PythonReader::readFrames(std::uint64_t threadState, std::size_t most, std::vector<Frame>& into) const {
  into.clear();
  walk(
      threadState, most, [this](std::uint64_t address) { return word(address); }, [](std::uint64_t) {},
      [&](Frame frame) { into.push_back(frame); });
}

// The end of a file's name tells one cell of a notebook from the next.
inline std::uint64_t PythonReader::mix(std::uint64_t seed, Frame frame) const {
  constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;
  const std::uint64_t file = ownWord(frame.code + layout_.file);
  const std::uint64_t end = ownWord(file + layout_.asciiHeader + ownWord(file + kLength) - sizeof end);
  const std::uint64_t line = loadUnaligned<std::uint32_t>(pointerTo(frame.code + layout_.firstLine));
  return std::rotl((seed ^ frame.instruction) * kOdd, 29) + (end * kOdd ^ line << 40);
}

std::uint64_t PythonReader::fingerprint(std::span<const Frame> frames) const {
  std::uint64_t seed = 0;
  for (const Frame frame : frames) seed = mix(seed, frame);
  return seed;
}

std::uint64_t PythonReader::fingerprint(std::uint64_t threadState, std::uint64_t seed, Places& places) const {
  // Most frames are where they were. Fetching them side by side is quicker than finding each from the last.
  for (const std::uint64_t earlier : std::span(places.addresses).first(places.count)) {
    __builtin_prefetch(pointerTo(earlier));
    __builtin_prefetch(pointerTo(earlier + 64));
  }
  std::size_t count = 0;
  walk(
      threadState, places.addresses.size(), [](std::uint64_t address) { return ownWord(address); },
      [&](std::uint64_t frame) { places.addresses[count++] = frame; }, [&](Frame frame) { seed = mix(seed, frame); });
  places.count = count;
  return seed;
}

std::string PythonReader::readText(std::uint64_t string) const {
  constexpr std::uint8_t kIsCompact = 0x20;
  constexpr std::uint8_t kIsAscii = 0x40;
  const auto state = word<std::uint8_t>(string + kStringState);
  const std::size_t width = state >> 2 & 7;
  if ((state & kIsCompact) == 0 || !std::has_single_bit(width)) return {};
  Bytes letters(std::min(word(string + kLength), kLongestText) * width);
  read(string + ((state & kIsAscii) != 0 ? layout_.asciiHeader : layout_.compactHeader), letters);
  std::string utf8;
  for (std::size_t at = 0; at < letters.size(); at += width) {
    std::uint32_t letter = 0;
    std::memcpy(&letter, &letters[at], width);
    appendUtf8(letter, utf8);
  }
  return utf8;
}

std::uint32_t PythonReader::lineOf(Frame frame) const {
  const std::uint64_t object = word(frame.code + layout_.lineTable);
  Bytes table(std::min(word(object + kLength), kLargestLineTable));
  read(object + kDataOfBytes, table);
  const auto first = word<std::uint32_t>(frame.code + layout_.firstLine);
  const std::uint64_t offset = frame.instruction - frame.code - layout_.bytecode;
  return layout_.bytecode == 0 ? lineInPairs(table, first, offset) : lineInLocations(table, first, offset);
}

void PythonReader::describe(std::span<const Frame> frames,
                            const std::function<capnp::List<schema::Frame>::Builder(unsigned count)>& makeList) const {
  std::vector<std::pair<Frame, std::uint32_t>> atLines;
  for (const Frame frame : frames) {
    if (const std::uint32_t line = lineOf(frame)) atLines.emplace_back(frame, line);
  }
  auto list = makeList(atLines.size());
  for (unsigned i = 0; i < atLines.size(); ++i) {
    list[i].setFile(fileOf(atLines[i].first));
    list[i].setFunction(functionOf(atLines[i].first));
    list[i].setLine(atLines[i].second);
  }
}

}  // namespace rewarp
