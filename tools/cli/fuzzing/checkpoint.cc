#include "tools/cli/fuzzing/checkpoint.h"

#include <cinttypes>
#include <nlohmann/json.hpp>

#include "format/base/error.h"
#include "format/base/file.h"
#include "format/base/words.h"
#include "tools/reports/console.h"
#include "tools/reports/whole_file.h"

namespace rewarp {
namespace {

// The file is this, a hash of the rest, and a CBOR map of the version, the settings and the state's bytes. That frame
// is the same in every version, so that any rewarp can say why it cannot resume.
constexpr std::string_view kStateMagic = "rewarp campaign\n";
constexpr std::size_t kStateHeadBytes = kStateMagic.size() + sizeof(std::uint64_t);
constexpr std::uint64_t kLargestState = kGiB;
constexpr int kWorkPerSaving = 20;

bool isThere(const std::filesystem::path& path) {
  std::error_code unreadable;
  return std::filesystem::exists(path, unreadable);
}

}  // namespace

std::uint64_t CampaignName::hash(const Shard& shard) const {
  return drawFrom(seed, shard.count, hash64(nlohmann::json::to_cbor(settings)));
}

Checkpoint::Checkpoint(const std::filesystem::path& folder, CampaignName name, Shard shard)
    : name_(std::move(name)),
      shard_(shard),
      prefix_(fmt::format("fuzz-{:012x}-", hash64(bytesOfText(name_.subject)) >> 16)),
      path_(folder / fmt::format("{}seed{}-shard{}of{}.state", prefix_, name_.seed, shard.index, shard.count)),
      foundFolder_(isThere(folder)) {
  name_.settings["--seed"] = std::to_string(name_.seed);
  name_.settings["--shard"] = fmt::format("{}/{}", shard.index, shard.count);
}

bool Checkpoint::exists() const { return isThere(path_); }

// Such a state most likely is the one that was meant, and to begin anew in silence would waste what it holds.
void Checkpoint::requireNoOtherState() const {
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator(path_.parent_path(), missing)) {
    const std::string name = entry.path().filename();
    std::uint64_t seed = 0;
    std::uint64_t count = 0;
    if (!name.starts_with(prefix_)) continue;
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion,cert-err34-c): any number will do
    if (std::sscanf(&name[prefix_.size()], "seed%" SCNu64 "-shard%*uof%" SCNu64, &seed, &count) != 2) continue;
    if (seed == name_.seed && count == shard_.count) continue;
    fail(Status::BadFile,
         "{} is the state of a campaign with --seed {} and {}, and this one has --seed {} and {}. Resume it with its "
         "own --seed and --shard I/{}, or give another --out",
         entry.path().string(), seed, counted(count, "shard"), name_.seed, shard_.count, count);
  }
}

std::optional<SavedState> Checkpoint::load() const try {
  if (!exists()) {
    requireNoOtherState();
    return std::nullopt;
  }
  const InputFile file(path_);
  const auto refuse = [&](const std::string& why) {
    fail(Status::BadFile, "cannot resume from {}: {}. Without --resume, the campaign starts over", path_.string(), why);
  };
  if (file.size() > kLargestState) refuse("it is over 1 GiB");
  const Bytes head = file.read(0, kStateHeadBytes);
  if (head.size() < kStateHeadBytes || !std::equal(kStateMagic.begin(), kStateMagic.end(), head.begin()))
    refuse("it is damaged, or no state of a campaign");
  const Bytes body = file.read(kStateHeadBytes, file.size());
  if (hash64(body) != loadUnaligned<std::uint64_t>(&head[kStateMagic.size()])) refuse("it is damaged or cut");
  nlohmann::json saved = nlohmann::json::from_cbor(body);
  const int version = saved.at("version");
  if (version < 1 || version > kCampaignStateVersion) refuse("another version of rewarp wrote it");
  for (const auto& [setting, value] : name_.settings) {
    if (const std::string was = saved.at("settings").value(setting, ""); was != value)
      refuse(fmt::format("its {} was \"{}\", and now is \"{}\"", setting, was, value));
  }
  return SavedState{version, std::move(saved.at("state").get_binary())};
} catch (const nlohmann::json::exception& error) {
  fail(Status::BadFile, "cannot resume from {}: {}", path_.string(), error.what());
}

void Checkpoint::save(const Encode& encode) {
  const Clock::time_point began = Clock::now();
  const nlohmann::json saved = {
      {"version", kCampaignStateVersion}, {"settings", name_.settings}, {"state", nlohmann::json::binary(encode())}};
  Bytes bytes(kStateHeadBytes);
  nlohmann::json::to_cbor(saved, bytes);
  const std::uint64_t hash = hash64(ByteView(bytes).subspan(kStateHeadBytes));
  std::ranges::copy(bytesOf(hash), std::ranges::copy(kStateMagic, bytes.begin()).out);
  try {
    if (bytes.size() > kLargestState) throw std::system_error(EFBIG, std::generic_category());
    replaceWhole(path_, bytes);
  } catch (const std::system_error& error) {
    if (!std::exchange(failed_, true)) say(fmt::format("the campaign's state is not saved: {}", error.what()));
  }
  due_ = Clock::now() + kWorkPerSaving * (Clock::now() - began);
}

void Checkpoint::saveIfDue(std::uint64_t progress, const Encode& encode) {
  if (Clock::now() >= due_ && std::exchange(progress_, progress) != progress) save(encode);
}

void Checkpoint::remove() const {
  unlink(path_.c_str());
  if (!foundFolder_) rmdir(path_.parent_path().c_str());
}

}  // namespace rewarp
