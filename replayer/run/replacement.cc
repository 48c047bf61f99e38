// Where a file replaces all the kernels that a module ran, it takes the module's place, variables and all. Any other
// kernel gets a module of its own.
#include "replayer/run/replacement.h"

#include <fmt/format.h>

#include <filesystem>
#include <set>

#include "format/base/error.h"
#include "format/base/words.h"
#include "format/model/names.h"
#include "replayer/engines/common/ptx_code.h"
#include "replayer/run/rebuilt_code.h"

namespace rewarp {
namespace {

constexpr std::size_t kMostKernelsNamed = 6;

struct RecordedModule {
  RecordedOp load;
  std::vector<RecordedOp> functions;
  std::vector<RecordedOp> globals;
};

std::string symbolOf(const RecordedOp& function) { return text(function.get().getFunction().getName()); }

// A name in an anonymous namespace holds a hash of its file, which demangling drops.
template <class Definitions>
std::optional<std::string> findAlike(const Definitions& all, const std::string& symbol) {
  if (all.contains(symbol)) return symbol;
  const std::string plain = demangle(symbol);
  const auto found = std::ranges::find_if(all, [&](const auto& entry) { return demangle(entry.first) == plain; });
  return found == all.end() ? std::nullopt : std::optional(found->first);
}

std::string listSome(const std::set<std::string>& names) {
  std::vector<std::string> shown(names.begin(), std::next(names.begin(), std::min(names.size(), kMostKernelsNamed)));
  if (shown.size() < names.size()) shown.push_back(fmt::format("and {} more", names.size() - shown.size()));
  return fmt::format("{}", fmt::join(shown, ", "));
}

class Replacer {
 public:
  explicit Replacer(TraceReader& trace) : trace_(trace) {
    trace.forEachOperation([&](RecordedOp& recorded) {
      const Operation::Reader op = recorded.get();
      if (op.isModuleLoad()) modules_[op.getModuleLoad().getId()].load = recorded;
      if (op.isFunction()) modules_[op.getFunction().getModule()].functions.push_back(recorded);
      if (op.isFunction()) signatures_.insert(demangle(symbolOf(recorded)));
      if (op.isGlobal()) modules_[op.getGlobal().getModule()].globals.push_back(recorded);
      if (op.isMemory()) snapshot_ = recorded;
      return true;
    });
    lastModule_ = modules_.empty() ? 0 : modules_.rbegin()->first;
  }

  std::string replace(const std::string& request) {
    const std::size_t sign = std::filesystem::exists(request) ? std::string::npos : request.find('=');
    only_ = sign == std::string::npos ? "" : request.substr(0, sign);
    path_ = request.substr(sign + 1);
    const auto device = recordedDevice(trace_);
    code_.emplace(path_, device.getMajor() * 10 + device.getMinor());

    std::set<std::string> replaced;
    for (const auto& [id, module] : modules_) {
      std::vector<std::pair<const RecordedOp*, std::string>> matches;
      for (const RecordedOp& function : module.functions) {
        if (const auto symbol = standInFor(symbolOf(function))) matches.emplace_back(&function, *symbol);
      }
      const bool whole = matches.size() == module.functions.size();
      for (const auto& [function, symbol] : matches) {
        replaceFunction(*function, symbol, whole);
        replaced.insert(briefName(shortKernelName(symbolOf(*function))));
      }
      if (whole && !matches.empty()) replaceModule(id, module);
    }
    if (replaced.empty()) explainNoMatch();
    return fmt::format("{} replaces {}", path_, listSome(replaced));
  }

 private:
  bool isAskedFor(const std::string& symbol) const {
    const std::string name = shortKernelName(symbol);
    return only_.empty() || only_ == symbol || only_ == name || only_ == name.substr(0, name.find('<'));
  }

  std::optional<std::string> standInFor(const std::string& symbol) const {
    if (!isAskedFor(symbol)) return std::nullopt;
    if (auto same = findAlike(code_->kernels, symbol)) return same;
    // Its parameters' types may have changed, or with KERNEL= its name.
    std::vector<std::string> others;
    for (const auto& [name, parameters] : code_->kernels) {
      const bool fits =
          shortKernelName(name) == shortKernelName(symbol) || (!only_.empty() && code_->kernels.size() == 1);
      if (fits && !signatures_.contains(demangle(name))) others.push_back(name);
    }
    return others.size() == 1 ? std::optional(others.front()) : std::nullopt;
  }

  void requireSameLayout(schema::Function::Reader recorded, const std::vector<Range>& rebuilt) const {
    const std::string name = briefName(shortKernelName(text(recorded.getName())));
    if (rebuilt.size() != recorded.getParameters().size()) {
      fail(Status::BadFile, "{} takes {} in {}, and {} in the trace", name, counted(rebuilt.size(), "parameter"), path_,
           recorded.getParameters().size());
    }
    for (unsigned i = 0; i < rebuilt.size(); ++i) {
      const auto then = recorded.getParameters()[i];
      // Both engines pass parameters one by one. A GPU puts a tensor map at another offset than its PTX does.
      if (rebuilt[i].size() == then.getSize()) continue;
      fail(Status::BadFile, "parameter {} of {} has {} at offset {} in {}, and {} at offset {} in the trace", i, name,
           counted(rebuilt[i].size(), "byte"), rebuilt[i].begin, path_, counted(then.getSize(), "byte"),
           then.getOffset());
    }
  }

  void requireNoVariables(const std::string& kernel) const {
    for (const auto& [name, size] : code_->variables) {
      // The compiler's own strings and tables, and the empty objects of libraries, hold no state.
      if (name.starts_with('$') || name.starts_with("__") || (size == 1 && name.starts_with("_ZN"))) continue;
      fail(Status::BadFile,
           "{} cannot be replaced alone: it would not share the variable {} with the other kernels of its module. Give "
           "a file that replaces them all",
           briefName(shortKernelName(kernel)), demangle(name));
    }
  }

  void setImage(Operation::Builder op) const {
    op.initPayload().setSize(code_->image.size());
    op.getPayload().setBytes(asData(code_->image));
  }

  void replaceFunction(const RecordedOp& function, const std::string& symbol, bool withModule) {
    if (!replaced_.insert(function.id).second)
      fail(Status::Usage, "{} is replaced twice", briefName(shortKernelName(symbolOf(function))));
    requireSameLayout(function.get().getFunction(), code_->kernels.at(symbol));
    Draft<Operation> amended(function.get());
    amended.root().getFunction().setName(symbol);
    if (!withModule) {
      requireNoVariables(symbol);
      amended.root().getFunction().setModule(++lastModule_);
      setImage(amended.root());
    }
    trace_.amend(function.id, amended.reader());
  }

  // False if the file has no such variable.
  bool rename(schema::Global::Builder global) const {
    const std::string recorded = text(global.getName());
    const auto symbol = findAlike(code_->variables, recorded);
    if (symbol && code_->variables.at(*symbol) != global.getSize()) {
      fail(Status::BadFile, "the variable {} has {} in {}, and {} in the trace", demangle(recorded),
           counted(code_->variables.at(*symbol), "byte"), path_, global.getSize());
    }
    if (symbol) global.setName(*symbol);
    return symbol.has_value();
  }

  void replaceModule(std::uint32_t id, const RecordedModule& module) {
    if (module.load.id == 0) fail(Status::BadFile, "the trace uses module {} without defining it", id);
    Draft<Operation> load(module.load.get());
    load.root().getModuleLoad().disownParts();
    setImage(load.root());
    trace_.amend(module.load.id, load.reader());
    for (const RecordedOp& global : module.globals) {
      Draft<Operation> amended(global.get());
      if (!rename(amended.root().getGlobal())) {
        fail(Status::BadFile, "{} lacks the variable {}, which the program used", path_,
             demangle(text(global.get().getGlobal().getName())));
      }
      trace_.amend(global.id, amended.reader());
    }
    if (!snapshot_) return;
    Draft<Operation> snapshot(snapshot_->get());
    for (auto global : snapshot.root().getMemory().getGlobals()) {
      if (global.getModule() == id) rename(global);
    }
    snapshot_->message = Owned<Operation>(snapshot.reader());
    trace_.amend(snapshot_->id, snapshot.reader());
  }

  [[noreturn]] void explainNoMatch() const {
    std::set<std::string> recorded;
    std::set<std::string> rebuilt;
    bool isKnown = only_.empty();
    for (const auto& [id, module] : modules_) {
      for (const RecordedOp& function : module.functions) {
        recorded.insert(briefName(shortKernelName(symbolOf(function))));
        isKnown |= isAskedFor(symbolOf(function));
      }
    }
    for (const auto& [name, parameters] : code_->kernels) rebuilt.insert(briefName(shortKernelName(name)));
    if (!isKnown) fail(Status::Usage, "the trace has no kernel {}: it has {}", only_, listSome(recorded));
    fail(Status::BadFile, "{} replaces nothing: it has {}, and the trace needs {}", path_, listSome(rebuilt),
         only_.empty() ? "one of " + listSome(recorded) : only_);
  }

  TraceReader& trace_;
  std::map<std::uint32_t, RecordedModule> modules_;
  std::set<std::string> signatures_;
  std::optional<RecordedOp> snapshot_;
  std::uint32_t lastModule_ = 0;
  std::set<OpId> replaced_;
  // Of the request at hand.
  std::string only_;
  std::string path_;
  std::optional<RebuiltCode> code_;
};

}  // namespace

std::vector<std::string> replaceKernels(TraceReader& trace, const std::vector<std::string>& requests) {
  if (requests.empty()) return {};
  Replacer replacer(trace);
  std::vector<std::string> lines(requests.size());
  std::ranges::transform(requests, lines.begin(),
                         [&](const std::string& request) { return replacer.replace(request); });
  return lines;
}

}  // namespace rewarp
