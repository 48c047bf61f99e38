#include "tools/cli/dap/launch.h"

namespace rewarp::dap {
namespace {

constexpr std::array<std::pair<const char*, const char*>, 12> kFlagOfMember = {{
    {"schedule", "--schedule"},
    {"seed", "--seed"},
    {"rank", "--rank"},
    {"engine", "--engine"},
    {"source", "--source"},
    {"replace", "--replace"},
    {"from", "--from"},
    {"device", "--device"},
    {"checkpoints", "--checkpoints"},
    {"residentBlocks", "--resident-blocks"},
    {"hangTimeout", "--hang-timeout"},
    {"stepBudget", "--step-budget"},
}};

// Only there for its flags to be parsed.
class TargetFlags final : public Verb {
 public:
  explicit TargetFlags(debug::Target& target) : target_(target) {}

  void declare(Arguments& arguments) override { target_.declare(arguments); }

  int run(char** /*commandLine*/) override {
    target_.check();
    return 0;
  }

 private:
  debug::Target& target_;
};

}  // namespace

// An editor that prompts for a value sends an empty text when the user gives none.
Launch::Launch(const Members& arguments)
    : words({"rewarp", "debug"}),
      folder(arguments.textOr("cwd", "")),
      stopsOnEntry(arguments.flagOr("stopOnEntry", false)) {
  for (const auto& [member, flag] : kFlagOfMember) {
    for (const std::string& value : arguments.words(member)) {
      if (!value.empty()) words.push_back(fmt::format("{}={}", flag, value));
    }
  }
  if (arguments.flagOr("fromStart", false)) words.emplace_back("--from-start");
  std::vector<std::string> traces = arguments.words(arguments.has("trace") ? "trace" : "program");
  std::erase(traces, "");
  if (traces.empty()) fail(Status::Usage, R"("trace" is missing: give the file that `rewarp record` wrote)");
  for (const std::string& trace : traces) words.push_back(trace.starts_with('-') ? "./" + trace : trace);
}

std::unique_ptr<debug::Target> Launch::open() const {
  auto target = std::make_unique<debug::Target>();
  TargetFlags flags(*target);
  std::vector<std::string> line = words;
  std::vector<char*> pointers(line.size());
  std::ranges::transform(line, pointers.begin(), [](std::string& word) { return word.data(); });
  parseCommandLine(static_cast<int>(pointers.size()), pointers.data(), {{"debug", "", flags}});
  flags.run(pointers.data());
  return target;
}

}  // namespace rewarp::dap
