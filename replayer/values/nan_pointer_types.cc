#include "replayer/values/nan_pointer_types.h"

#include "format/model/names.h"
#include "replayer/core/image_parts.h"

namespace rewarp::first_nan {

ElementType elementTypeNamed(std::string name) {
  for (const std::string_view word : {" const", " volatile", " restrict"}) {
    for (std::size_t at = name.find(word); at != std::string::npos; at = name.find(word)) name.erase(at, word.size());
  }
  if (name.ends_with('*')) name.pop_back();
  // Vectors, such as float4 and __half2.
  if (name.ends_with("_16a") || name.ends_with("_32a")) name.resize(name.size() - 4);
  if (!name.empty() && name.back() >= '1' && name.back() <= '4' && name.find("fp8") == std::string::npos)
    name.pop_back();
  using enum ElementType;
  static const std::map<std::string, ElementType> types = {
      {"float", FLOAT32},
      {"double", FLOAT64},
      {"__half", FLOAT16},
      {"__nv_bfloat16", BFLOAT16},
      {"__nv_fp8_e4m3", FLOAT8E4M3},
      {"__nv_fp8_e5m2", FLOAT8E5M2},
      {"c10::Half", FLOAT16},
      {"c10::BFloat16", BFLOAT16},
      {"cutlass::half_t", FLOAT16},
      {"cutlass::bfloat16_t", BFLOAT16},
      {"bool", BOOLEAN},
      {"short", INT16},
      {"unsigned short", UINT16},
      {"int", INT32},
      {"uint", UINT32},
      {"unsigned int", UINT32},
      {"long", INT64},
      {"long long", INT64},
      {"unsigned long", UINT64},
      {"unsigned long long", UINT64},
  };
  const auto found = types.find(name);
  return found == types.end() ? UNKNOWN : found->second;
}

const cpu::Function* PointerTypes::findPtx(schema::Function::Reader function) {
  // A library's modules are large, and mostly have none.
  if (code_.isOfLibrary(function.getId())) return nullptr;
  std::unique_ptr<cpu::ParsedModule>& module = modules_[function.getModule()];
  if (!module) {
    const std::vector<Bytes> parts = imageParts(program_.trace(), code_.loadOf(function.getModule()));
    const auto device = recordedDevice(program_.trace());
    module = std::make_unique<cpu::ParsedModule>(std::vector<ByteView>(parts.begin(), parts.end()),
                                                 device.getMajor() * 10 + device.getMinor());
  }
  return module->findFunction(text(function.getName()));
}

const std::map<std::uint32_t, ElementType>& PointerTypes::typesOf(std::uint32_t id) {
  const auto [entry, isNew] = byFunction_.try_emplace(id);
  std::map<std::uint32_t, ElementType>& types = entry->second;
  if (!isNew) return types;
  const auto function = program_.graph().objects().function(id);
  if (const cpu::Function* ptx = findPtx(function)) types = pointerTypesInPtx(*ptx);
  const std::vector<std::string> names = parameterTypes(text(function.getName()));
  for (unsigned i = 0; i < names.size() && names.size() == function.getParameters().size(); ++i) {
    const ElementType type = elementTypeNamed(names[i]);
    if (type != ElementType::UNKNOWN && names[i].find('*') != std::string::npos)
      types[function.getParameters()[i].getOffset()] = type;
  }
  return types;
}

PointerTypes::OfLaunch PointerTypes::of(schema::Launch::Reader launch) {
  const std::map<std::uint32_t, ElementType>& types = typesOf(launch.getFunction());
  const auto typeAt = [&](std::uint32_t offset) { return types.contains(offset) ? types.at(offset) : ElementType(); };
  OfLaunch found{{}, typeAt(kOtherPointers)};
  const ByteView parameters = view(launch.getParameters());
  for (std::uint32_t offset = 0; offset + sizeof(std::uint64_t) <= parameters.size(); offset += sizeof(std::uint64_t)) {
    ElementType& type = found.pointers[loadUnaligned<std::uint64_t>(&parameters[offset])];
    if (type == ElementType::UNKNOWN) type = typeAt(offset);
  }
  return found;
}

}  // namespace rewarp::first_nan
