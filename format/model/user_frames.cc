#include "format/model/user_frames.h"

#include <algorithm>
#include <array>

#include "format/model/names.h"
#include "format/model/python_frames.h"

namespace rewarp {
namespace {

constexpr std::array<std::string_view, 10> kWrapperHeaders = {
    "/include/cuda_runtime", "/include/cuda_device_runtime_api.h",
    "/include/crt/",         "/include/cuda/",
    "/cccl/thrust/",         "/cccl/cub/",
    "/cccl/cuda/",           "/include/thrust/",
    "/include/cub/",         "/include/c++/"};
// As they lie in a checkout of CCCL.
constexpr std::array<std::string_view, 3> kWrapperCheckouts = {"/thrust/thrust/", "/cub/cub/", "/libcudacxx/include/"};

constexpr std::string_view kStub = "__device_stub_";

bool startsWithAny(std::string_view name, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return name.starts_with(start); });
}

// Without the suffix of a copy that the optimiser made.
std::string functionOf(const std::string& symbol) {
  return briefName(shortKernelName(symbol.substr(0, symbol.find('.'))));
}

// Without its scopes and template arguments.
std::string identifierOf(std::string name) {
  name.resize(std::min(name.size(), name.find('<')));
  return name.substr(name.rfind(':') + 1);
}

// nvcc gives each kernel a twin on the host, of the same name, which calls a stub. A template's has two, and the outer
// ends in the kernel's name. The inner one ends in its symbol.
bool isTwinOfStub(schema::Frame::Reader frame, const std::string& stub) {
  const std::string kernel = stub.substr(stub.find(kStub) + kStub.size());
  return identifierOf(functionOf(text(frame.getFunction()))) == identifierOf(functionOf(kernel));
}

bool isInRuntime(schema::Frame::Reader frame, const std::string& name) {
  const std::string file = text(frame.getFile());
  const bool hasNameOfCall =
      name.starts_with("cuda") && name.size() > 4 && std::isupper(static_cast<unsigned char>(name[4])) != 0;
  return text(frame.getObject()).find("/libcudart.so") != std::string::npos ||
         startsWithAny(name, {"libcudart_static", "__cuda"}) || name.find(kStub) != std::string::npos ||
         file.ends_with(".stub.c") || (hasNameOfCall && (file.empty() || isToolkitHeader(file)));
}

bool isWrapper(schema::Frame::Reader frame) {
  if (frame.hasFile()) return isWrapperHeader(text(frame.getFile()));
  return startsWithAny(text(frame.getFunction()),
                       {"_ZN6thrust", "_ZNK6thrust", "_ZN3cub", "_ZNK3cub", "_ZN4cuda", "_ZNK4cuda"});
}

}  // namespace

bool isWrapperHeader(std::string_view file) {
  const auto isIn = [&](std::string_view folder) { return file.find(folder) != std::string_view::npos; };
  return std::ranges::any_of(kWrapperHeaders, isIn) || std::ranges::any_of(kWrapperCheckouts, isIn);
}

unsigned indexOfCaller(capnp::List<schema::Frame>::Reader site) {
  unsigned caller = 0;
  for (unsigned i = 0; i + 1 < site.size(); ++i) {
    const std::string name = functionOf(text(site[i].getFunction()));
    if (!isInRuntime(site[i], name)) continue;
    const bool hasTwin = name.find(kStub) != std::string::npos && isTwinOfStub(site[i + 1], name);
    caller = std::min(i + 1 + hasTwin, site.size() - 1);
  }
  for (unsigned i = caller; i < site.size(); ++i) {
    if (!isWrapper(site[i])) return i;
  }
  return caller;
}

bool isHeader(std::string_view file) {
  return std::ranges::any_of(std::array{".h", ".hh", ".hpp", ".cuh"},
                             [&](const char* end) { return file.ends_with(end); });
}

schema::Frame::Reader callerFrame(capnp::List<schema::Frame>::Reader site) {
  return site.size() == 0 ? schema::Frame::Reader() : site[indexOfCaller(site)];
}

std::vector<schema::Frame::Reader> userFrames(capnp::List<schema::Frame>::Reader site,
                                              capnp::List<schema::Frame>::Reader python) {
  std::vector<schema::Frame::Reader> frames = ownPythonFrames(python);
  if (frames.empty() && python.size() > 0) frames.push_back(pythonFrame(python));
  if (!frames.empty()) return frames;
  for (unsigned i = indexOfCaller(site); i < site.size(); ++i) {
    if (site[i].hasFile() && site[i].getLine() != 0 && !isWrapper(site[i])) frames.push_back(site[i]);
  }
  return frames;
}

}  // namespace rewarp
