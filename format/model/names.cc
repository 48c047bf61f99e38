#include "format/model/names.h"

#include "format/base/words.h"
#include "format/model/python_frames.h"
#include "format/model/user_frames.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <stdexcept>

// __cxa_demangle, but for handing over its text piece by piece. Only libsupc++ exports it.
// NOLINTNEXTLINE(*-identifier*)
extern "C" int __gcclibcxx_demangle_callback(const char*, void (*)(const char*, std::size_t, void*), void*);

namespace rewarp {
namespace {

// The demangler recurses, and so refuses a longer one.
constexpr std::size_t kLongestSymbol = 1024;

// Splits at `separator` wherever no bracket is open.
std::vector<std::string> splitOutsideBrackets(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  int depth = 0;
  for (const char c : text) {
    depth += std::string_view("<([{").find(c) != std::string_view::npos;
    depth -= std::string_view(">)]}").find(c) != std::string_view::npos;
    if (c == separator && depth == 0) {
      parts.emplace_back();
    } else if (c != ' ' || !parts.back().empty()) {
      parts.back() += c;
    }
  }
  return parts;
}

std::size_t parameterListStart(const std::string& signature) {
  if (!signature.ends_with(')')) return std::string::npos;
  int depth = 0;
  for (std::size_t at = signature.size(); at-- > 0;) {
    depth += (signature[at] == ')') - (signature[at] == '(');
    if (depth == 0) return at;
  }
  return std::string::npos;
}

std::string withoutParameters(std::string signature) {
  constexpr std::string_view kConst = " const";
  if (signature.ends_with(kConst)) signature.resize(signature.size() - kConst.size());
  return signature.substr(0, parameterListStart(signature));
}

// Of a symbol that is too long for the demangler: the name before its first template arguments. Those begin at a
// letter I, and a cut at one inside an identifier leaves no valid symbol.
std::string templateNameOf(const std::string& symbol) {
  for (std::size_t at = symbol.find('I'); at < kLongestSymbol; at = symbol.find('I', at + 1)) {
    const std::string head = symbol.substr(0, at) + (symbol.starts_with("_ZN") ? "E" : "");
    if (const std::string name = shortKernelName(head); name != head) return name + "<...>";
  }
  return symbol;
}

}  // namespace

std::string demangle(const std::string& symbol) {
  if (!symbol.starts_with("_Z") || symbol.size() > kLongestSymbol) return symbol;
  // A crafted name can double with each few letters.
  const auto take = [](const char* piece, std::size_t size, void* name) {
    if (static_cast<std::string*>(name)->append(piece, size).size() > kMiB) throw std::length_error("name");
  };
  try {
    std::string name;
    return __gcclibcxx_demangle_callback(symbol.c_str(), take, &name) == 0 ? name : symbol;
  } catch (const std::length_error&) {
    return symbol;
  }
}

std::string shortKernelName(const std::string& symbol) {
  const std::string name = withoutParameters(demangle(symbol));
  return name.starts_with("void ") ? name.substr(5) : name;
}

std::string briefName(const std::string& name) {
  constexpr std::size_t kLongestName = 120;
  if (name.size() <= kLongestName) return name;
  if (name.starts_with("_Z")) return templateNameOf(name);
  const std::size_t lambda = name.find("::{lambda");
  std::vector<std::string> scopes =
      splitOutsideBrackets(lambda == std::string::npos ? name : withoutParameters(name.substr(0, lambda)), ':');
  for (std::string& scope : scopes) {
    if (const std::size_t arguments = scope.find('<'); arguments != std::string::npos)
      scope.replace(arguments, std::string::npos, "<...>");
  }
  return fmt::to_string(fmt::join(scopes, ":"));
}

std::vector<std::string> parameterTypes(const std::string& symbol) {
  const std::string signature = demangle(symbol);
  const std::size_t open = parameterListStart(signature);
  if (open == std::string::npos || open + 2 == signature.size()) return {};
  return splitOutsideBrackets(std::string_view(signature).substr(open + 1, signature.size() - open - 2), ',');
}

std::string describeFrame(schema::Frame::Reader frame) {
  const std::string object = std::filesystem::path(text(frame.getObject())).filename();
  const std::string place = frame.hasFile() ? fmt::format("{}:{}", text(frame.getFile()), frame.getLine())
                                            : fmt::format("{}+{:#x}", object, frame.getAddress());
  return frame.hasFunction() ? fmt::format("{} ({})", briefName(shortKernelName(text(frame.getFunction()))), place)
                             : place;
}

std::string describeOrigin(capnp::List<schema::Frame>::Reader site, capnp::List<schema::Frame>::Reader python) {
  if (const auto frame = pythonFrame(python); frame.hasFile()) return describeFrame(frame);
  const auto caller = callerFrame(site);
  return caller.hasObject() ? describeFrame(caller) : "";
}

std::string callerOfHelper(capnp::List<schema::Frame>::Reader site, capnp::List<schema::Frame>::Reader python) {
  if (pythonFrame(python).hasFile() || !isHeader(text(callerFrame(site).getFile()))) return "";
  const std::vector<schema::Frame::Reader> frames = userFrames(site, {});
  const auto caller = std::ranges::find_if(frames, [](auto frame) { return !isHeader(text(frame.getFile())); });
  return caller == frames.end() ? "" : fmt::format(" for {}:{}", text(caller->getFile()), caller->getLine());
}

std::string explainOrigin(capnp::List<schema::Frame>::Reader site, capnp::List<schema::Frame>::Reader python) {
  std::string origin = describeOrigin(site, python) + callerOfHelper(site, python);
  if (const auto library = libraryFrame(python); library.hasFile()) origin += " through " + describeFrame(library);
  if (const std::string node = autogradNodeOf(site); !node.empty()) origin += ", in autograd node " + node;
  return origin;
}

bool isToolkitHeader(std::string_view file) {
  const std::size_t include = file.find("/include/");
  return include != std::string_view::npos &&
         (file.find("cuda") < include || file.find("/targets/") < include || file.find("/cccl/") != file.npos);
}

std::string printable(std::string_view text) {
  std::string safe;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto byte = [&](std::size_t at) { return at < text.size() ? static_cast<unsigned char>(text[at]) : 0xffU; };
    const bool startsC1Control = byte(i) == 0xc2 && byte(i + 1) < 0xa0;
    const bool endsC1Control = byte(i - 1) == 0xc2 && byte(i) >= 0x80 && byte(i) < 0xa0;
    if (byte(i) < 0x20 || byte(i) == 0x7f || startsC1Control || endsC1Control) {
      safe += fmt::format("\\x{:02x}", byte(i));
    } else {
      safe += text[i];
    }
  }
  return safe;
}

std::string shellWord(std::string_view word) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-./=:,+@").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, plain)) return std::string(word);
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

std::string formatBytes(std::uint64_t bytes) {
  for (const auto& [unit, name] : {std::pair(kGiB, "GiB"), std::pair(kMiB, "MiB"), std::pair(kKiB, "KiB")}) {
    if (bytes >= unit) return fmt::format("{:.1f} {}", static_cast<double>(bytes) / static_cast<double>(unit), name);
  }
  return counted(bytes, "byte");
}

}  // namespace rewarp
