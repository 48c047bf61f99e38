// The instructions that came with sm_100 and sm_120. No such GPU has run these, so each is held against the toolkit's
// conversions on the host, or against older instructions that the differential test covers.
#include <cuda_fp4.h>
#include <cuda_fp6.h>
#include <cuda_fp8.h>
#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <random>
#include <set>

#include "tests/replayer/simulator/ptx.h"
#include "tests/support.h"

namespace rewarp::cpu {
namespace {

using Operands = std::array<std::uint32_t, 8>;

// Runs `body` for each row, which it finds in %r1 to %r8, and returns what it leaves in %r1.
Words resultsOf(const std::string& body, const std::vector<Operands>& rows) {
  constexpr std::size_t kRowsAtOnce = TestDevice::kBufferBytes / sizeof(Operands);
  TestDevice context(moduleWith(R"(.reg .b16 %h<4>; .reg .b8 %b0; mad.wide.u32 mine, thread, 32, buffer;
      ld.global.v4.u32 {%r1, %r2, %r3, %r4}, [mine]; ld.global.v4.u32 {%r5, %r6, %r7, %r8}, [mine+16];)" +
                                body + "st.global.u32 [mine], %r1;"));
  Words results;
  for (std::size_t first = 0; first < rows.size(); first += kRowsAtOnce) {
    const auto some = std::span(rows).subspan(first, std::min(kRowsAtOnce, rows.size() - first));
    Draft<schema::Copy> copy;
    copy.root().initTo().setAddress(TestDevice::kBuffer);
    copy.root().initExtent().setWidth(some.size_bytes());
    context.device.write(copy.reader().getTo(), copy.reader().getExtent(), [&](const ByteSink& sink) {
      sink({reinterpret_cast<const std::uint8_t*>(some.data()), some.size_bytes()});
    });
    context.launch("k", {.threads = static_cast<std::uint32_t>(some.size())});
    EXPECT_TRUE(context.finish());
    const Words words = context.words(some.size() * Operands().size());
    for (std::size_t row = 0; row < some.size(); ++row) results.push_back(words[row * Operands().size()]);
  }
  return results;
}

float floatOf(std::uint32_t bits) { return std::bit_cast<float>(bits); }

// Floats at and beside the ties of every short format, the extremes, and any bits.
const std::vector<Operands>& edgyRows() {
  static const auto rows = [] {
    std::mt19937 random(1);
    std::vector<Operands> made(4096);
    for (Operands& row : made) {
      for (std::uint32_t& word : row) {
        const std::array<std::uint32_t, 8> exponents = {0, 1, 254, 255, 127, 127, 127, 127};
        std::uint32_t exponent = exponents[random() % exponents.size()];
        if (exponent == 127) exponent += random() % 14 - 7;
        const std::uint32_t fraction = random() % 2 == 0 ? 0 : random() % 32 << 18;
        const std::uint32_t near = (random() % 2 << 31 | exponent << 23 | fraction) + random() % 3 - 1;
        word = random() % 4 == 0 ? random() : near;
      }
    }
    return made;
  }();
  return rows;
}

void expectResults(const std::string& body, const std::function<std::uint32_t(const Operands&)>& oracle) {
  const Words results = resultsOf(body, edgyRows());
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Operands& row = edgyRows()[i];
    ASSERT_EQ(results[i], oracle(row)) << body << fmt::format(" of {:#x}", fmt::join(row, ", "));
  }
}

void expectSame(const std::string& body, const std::string& older) {
  const Words wanted = resultsOf(older, edgyRows());
  expectResults(body, [&](const Operands& row) { return wanted[&row - edgyRows().data()]; });
}

TEST(Blackwell, FloatsOfFourAndSixBitsAreTheToolkits) {
  for (const bool relu : {false, true}) {
    const auto pairOf = [&](const Operands& row) {
      const auto each = [&](std::uint32_t bits) { return relu && floatOf(bits) <= 0 ? 0 : floatOf(bits); };
      return float2{each(row[1]), each(row[0])};
    };
    const auto widened = [&](__half2_raw pair) {
      const auto each = [&](std::uint32_t bits) { return relu && bits >= 0x8000 ? 0 : bits; };
      return each(pair.x) | each(pair.y) << 16;
    };
    const char* const flag = relu ? ".relu" : "";
    expectResults(
        fmt::format("cvt.rn.satfinite{}.e2m1x2.f32 %b0, %r1, %r2; cvt.u32.u8 %r1, %b0;", flag),
        [&](const Operands& row) { return __nv_cvt_float2_to_fp4x2(pairOf(row), __NV_E2M1, cudaRoundNearest); });
    expectResults(fmt::format("cvt.u8.u32 %b0, %r1; cvt.rn{}.f16x2.e2m1x2 %r1, %b0;", flag),
                  [&](const Operands& row) { return widened(__nv_cvt_fp4x2_to_halfraw2(row[0], __NV_E2M1)); });
    for (const auto kind : {__NV_E2M3, __NV_E3M2}) {
      const char* const type = kind == __NV_E2M3 ? "e2m3x2" : "e3m2x2";
      expectResults(fmt::format("cvt.rn.satfinite{}.{}.f32 %h0, %r1, %r2; cvt.u32.u16 %r1, %h0;", flag, type),
                    [&](const Operands& row) { return __nv_cvt_float2_to_fp6x2(pairOf(row), kind, cudaRoundNearest); });
      expectResults(
          fmt::format("cvt.u16.u32 %h0, %r1; and.b16 %h0, %h0, 0x3f3f; cvt.rn{}.f16x2.{} %r1, %h0;", flag, type),
          [&](const Operands& row) { return widened(__nv_cvt_fp6x2_to_halfraw2(row[0] & 0x3f3f, kind)); });
    }
  }
}

TEST(Blackwell, ScalesAreTheToolkits) {
  for (const auto round : {cudaRoundZero, cudaRoundPosInf}) {
    for (const auto saturation : {__NV_NOSAT, __NV_SATFINITE}) {
      const std::string start = fmt::format("cvt.{}{}.ue8m0x2", round == cudaRoundZero ? "rz" : "rp",
                                            saturation == __NV_SATFINITE ? ".satfinite" : "");
      expectResults(start + ".f32 %h0, %r1, %r2; cvt.u32.u16 %r1, %h0;", [&](const Operands& row) {
        return __nv_cvt_float2_to_e8m0x2({floatOf(row[1]), floatOf(row[0])}, saturation, round);
      });
      expectResults(start + ".bf16x2 %h0, %r1; cvt.u32.u16 %r1, %h0;", [&](const Operands& row) {
        return __nv_cvt_bfloat162raw_to_e8m0x2(std::bit_cast<__nv_bfloat162_raw>(row[0]), saturation, round);
      });
    }
  }
  expectResults("cvt.u16.u32 %h0, %r1; cvt.rn.bf16x2.ue8m0x2 %r1, %h0;",
                [](const Operands& row) { return std::bit_cast<std::uint32_t>(__nv_cvt_e8m0x2_to_bf162raw(row[0])); });
}

// Where no result is subnormal, that is to add the random bits to the float's own, and to cut it off.
TEST(Blackwell, StochasticRoundingOfHalvesAddsTheRandomBits) {
  const std::string moderate =
      "lop3.b32 %r1, %r1, 0x83ffffff, 0x3c000000, 0xea; lop3.b32 %r2, %r2, 0x83ffffff, 0x40000000, 0xea;";
  for (const auto& [type, bits] : {std::pair{"f16x2", 13}, {"bf16x2", 16}}) {
    for (const char* const flags : {"", ".relu.satfinite"}) {
      expectSame(moderate + fmt::format("cvt.rs{}.{}.f32 %r1, %r1, %r2, %r3;", flags, type),
                 moderate + fmt::format("bfe.u32 %r4, %r3, 16, {0}; bfe.u32 %r5, %r3, 0, {0}; add.u32 %r1, %r1, %r4;"
                                        "add.u32 %r2, %r2, %r5; cvt.rz{1}.{2}.f32 %r1, %r1, %r2;",
                                        bits, flags, type));
    }
    expectSame(fmt::format("cvt.rs.satfinite.{}.f32 %r1, %r1, %r2, 0;", type),
               fmt::format("cvt.rz.satfinite.{}.f32 %r1, %r1, %r2;", type));
  }
}

TEST(Blackwell, StochasticRoundingOfFourValuesIsUnbiased) {
  const auto valueOf = [](std::string_view type, std::uint32_t code) {
    if (type == "e2m1") return __half2float(__nv_cvt_fp4_to_halfraw(code, __NV_E2M1));
    if (type == "e2m3" || type == "e3m2")
      return __half2float(__nv_cvt_fp6_to_halfraw(code, type == "e2m3" ? __NV_E2M3 : __NV_E3M2));
    return __half2float(__nv_cvt_fp8_to_halfraw(code, type == "e4m3" ? __NV_E4M3 : __NV_E5M2));
  };
  constexpr std::array kValues = {1.3F, -2.71F, 0.07F, 5.1F};
  std::vector<Operands> rows(8192);
  for (std::mt19937 random(1); Operands & row : rows) {
    std::memcpy(row.data(), kValues.data(), sizeof kValues);
    row[4] = random();
  }
  for (const std::string_view type : {"e2m1", "e2m3", "e3m2", "e4m3", "e5m2"}) {
    const unsigned stride = type == "e2m1" ? 4 : 8;
    const Words results =
        resultsOf(fmt::format("cvt.rs.satfinite.{}x4.f32 {}, {{%r1, %r2, %r3, %r4}}, %r5; {}", type,
                              stride == 4 ? "%h0" : "%r1", stride == 4 ? "cvt.u32.u16 %r1, %h0;" : ""),
                  rows);
    for (std::size_t i = 0; i < kValues.size(); ++i) {
      std::set<std::uint32_t> codes;
      double sum = 0;
      for (const std::uint32_t word : results)
        sum += valueOf(type, *codes.insert(word >> (3 - i) * stride & ((1 << stride) - 1)).first);
      ASSERT_EQ(codes, (std::set{*codes.begin(), *codes.begin() + 1})) << type;
      const double step = std::abs(valueOf(type, *codes.rbegin()) - valueOf(type, *codes.begin()));
      EXPECT_NEAR(sum / results.size(), kValues[i], step / 50) << type;
    }
  }
}

TEST(Blackwell, PairsOfFloatsAreTwoFloats) {
  for (const std::string_view opcode : {"add", "sub", "mul", "fma"}) {
    for (const char* const flags : {"rn", "rz.ftz", "rm", "rp.ftz"}) {
      const auto third = [&](const char* operand) { return opcode == "fma" ? operand : ""; };
      const std::string mixed = "mad.lo.u32 %r1, %r1, 77, %r2;";
      expectSame(fmt::format("mov.b64 %rd1, {{%r1, %r2}}; mov.b64 %rd2, {{%r3, %r4}}; mov.b64 %rd3, {{%r5, %r6}};"
                             "{}.{}.f32x2 %rd1, %rd1, %rd2{}; mov.b64 {{%r1, %r2}}, %rd1;",
                             opcode, flags, third(", %rd3")) +
                     mixed,
                 fmt::format("{0}.{1}.f32 %r1, %r1, %r3{2}; {0}.{1}.f32 %r2, %r2, %r4{3};", opcode, flags,
                             third(", %r5"), third(", %r6")) +
                     mixed);
    }
  }
}

TEST(Blackwell, MixedPrecisionWidensFirst) {
  const std::string halves = "mov.b32 {%h2, %h0}, %r1; mov.b32 {%h3, %h1}, %r2;";
  for (const std::string_view opcode : {"add", "sub", "fma"}) {
    for (const char* const type : {"f16", "bf16"}) {
      for (const char* const flags : {"rn", "rz.sat", "rm", "rp"}) {
        const bool isFma = opcode == "fma";
        expectSame(halves + fmt::format("{}.{}.f32.{} %r1, %h0, {}%r3;", opcode, flags, type, isFma ? "%h1, " : ""),
                   halves + fmt::format("cvt.f32.{2} %r1, %h0; cvt.f32.{2} %r2, %h1; {0}.{1}.f32 %r1, %r1, {3}%r3;",
                                        opcode, flags, type, isFma ? "%r2, " : ""));
      }
    }
  }
}

TEST(Blackwell, ExtremesOfThreeAndOfAWarpAreThoseOfTwoInTurn) {
  const std::string magnitudes = "abs.f32 %r1, %r1; abs.f32 %r2, %r2; abs.f32 %r3, %r3;";
  for (const char* const opcode : {"min", "max"}) {
    for (const char* const nan : {"", ".NaN"}) {
      for (const bool abs : {false, true}) {
        const std::string before = abs ? magnitudes : "";
        for (const char* const flush : {"", ".ftz"}) {
          const std::string words = fmt::format("{}{}{}", opcode, flush, nan);
          expectSame(fmt::format("{}{}.f32 %r1, %r1, %r2, %r3;", words, abs ? ".abs" : ""),
                     before + fmt::format("{0}.f32 %r1, %r1, %r2; {0}.f32 %r1, %r1, %r3;", words));
        }
        std::string butterfly = before;
        for (const int apart : {1, 2})
          butterfly +=
              fmt::format("shfl.sync.bfly.b32 %r2, %r1, {}, 31, -1; {}{}.f32 %r1, %r1, %r2;", apart, opcode, nan);
        expectSame(fmt::format("and.b32 %r2, thread, 28; shl.b32 %r2, 15, %r2; redux.sync.{}{}{}.f32 %r1, %r1, %r2;",
                               opcode, abs ? ".abs" : "", nan),
                   butterfly);
      }
    }
  }
}

TEST(Blackwell, AccessesOf256BitsMayLeaveElementsOut) {
  const std::string counted =
      "mov.u32 %r1, 1; mov.u32 %r2, 2; mov.u32 %r3, 3; mov.u32 %r4, 4;"
      "st.global.v8.b32 [buffer], {%r1, %r2, %r3, %r4, %r4, %r3, %r2, 9};";
  const auto after = [&](const char* body) { return wordsAfter(moduleWith(counted + body), 8, {.threads = 1}); };
  EXPECT_EQ(after(""), (Words{1, 2, 3, 4, 4, 3, 2, 9}));
  EXPECT_EQ(after("ld.global.nc.L2::evict_last.v8.f32 {%r8, %r7, %r6, %r5, %r4, %r3, %r2, %r1}, [buffer];"
                  "st.global.v8.b32 [buffer], {%r1, _, %r3, %r4, %r5, %r6, _, %r8};"),
            (Words{9, 2, 3, 4, 4, 3, 2, 1}));
  EXPECT_EQ(after("mov.u64 %rd1, buffer; ld.global.v4.b64 {%rd1, _, _, %rd4}, [%rd1];"
                  "st.global.v4.b64 [buffer], {%rd4, %rd4, %rd1, %rd1};"),
            (Words{2, 9, 2, 9, 1, 2, 1, 2}));
  EXPECT_SAYS(messageOf<Fault>(moduleWith("ld.global.v8.b32 {%r1, %r2, %r3, %r4, %r5, %r6, %r7, %r8}, [buffer+16];")),
              "misaligned read of 32 bytes");
}

constexpr std::string_view kTileOfOnes = ".shared .align 16 .b8 tile[32];";
const std::string kSetTileToOnes =
    "st.shared.v4.b32 [tile], {-1, -1, -1, -1}; st.shared.v4.b32 [tile+16], {-1, -1, -1, -1};";

TEST(Blackwell, ABulkStoreClearsSharedMemory) {
  const auto moduleClearing = [](const std::string& size) {
    return moduleWith(kSetTileToOnes + "mov.u32 %r1, 8; mov.u64 %rd1, 8; st.bulk.weak.shared::cta [tile+8], " + size +
                          ", 0; ld.shared.u32 %r1, [tile+4]; ld.shared.u32 %r2, [tile+8]; ld.shared.u32 %r3, [tile+12];"
                          "ld.shared.u32 %r4, [tile+16]; st.global.v4.u32 [buffer], {%r1, %r2, %r3, %r4};",
                      kTileOfOnes);
  };
  for (const char* size : {"8", "%r1", "%rd1"})
    EXPECT_EQ(wordsAfter(moduleClearing(size), 4, {.threads = 1}), (Words{~0U, 0, 0, ~0U})) << size;
  EXPECT_SAYS(messageOf<Fault>(moduleClearing("1024")), "illegal write of 1024 bytes");
}

TEST(Blackwell, AMaskedCopyAndAsynchronousReleasesWriteTheirBytes) {
  const Bytes image = moduleWith(kSetTileToOnes + R"(fence.proxy.async;
      cp.async.bulk.global.shared::cta.bulk_group.cp_mask [buffer], [tile], 32, 0x8021;
      cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;
      st.async.release.gpu.global.u32 [buffer+8], 5; red.async.release.gpu.global.add.u32 [buffer+8], 2;)",
                                 kTileOfOnes);
  EXPECT_EQ(wordsAfter(image, 8, {.threads = 1}), (Words{0xff, 0xff00, 7, 0xff000000, 0xff, 0xff00, 0, 0xff000000}));
}

// Each block adds its own number, plus one, to the word of each block whose work it does.
Bytes stealingModule(unsigned cluster) {
  const std::string body = fmt::format(R"(.reg .b128 answer; .shared .align 16 .b8 response[16]; .shared .b64 bar;
      mbarrier.init.shared.b64 [bar], 1; mov.u32 %r1, block; mov.u32 %r2, 0; mov.u32 %r4, %cluster_ctarank;
      setp.eq.u32 %p2, %r4, 0; add.u32 %r3, block, 1;
    again:
      mad.wide.u32 mine, %r1, 4, buffer; red.global.add.u32 [mine], %r3;
      mbarrier.arrive.expect_tx.shared.b64 _, [bar], 16;
      fence.proxy.async; barrier.cluster.arrive; barrier.cluster.wait;
      @%p2 clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes{}.b128 [response], [bar];
    wait:
      mbarrier.try_wait.parity.acquire.cluster.shared.b64 %p1, [bar], %r2; @!%p1 bra wait;
      xor.b32 %r2, %r2, 1; ld.shared.b128 answer, [response];
      clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 %p1, answer;
      clusterlaunchcontrol.query_cancel.get_first_ctaid{}, answer;
      add.u32 %r1, %r1, %r4; @%p1 bra again;
      barrier.cluster.arrive; barrier.cluster.wait;)",
                                       cluster > 1 ? ".multicast::cluster::all" : "",
                                       cluster > 1 ? ".v4.b32.b128 {%r1, _, _, _}" : "::x.b32.b128 %r1");
  std::string text(textOfBytes(moduleWith(body)));
  text.insert(text.find(") {") + 1, fmt::format(" .reqnctapercluster {}", cluster));
  return {text.begin(), text.end()};
}

TEST(Blackwell, ResidentBlocksTakeOverEachOtherBlockOnce) {
  constexpr std::uint32_t kResident = 4;
  constexpr std::uint32_t kBlocks = 20;
  for (const unsigned cluster : {1, 2}) {
    for (const std::optional<std::uint64_t> seed : {std::optional<std::uint64_t>(), {1}, {2}}) {
      Observation seen;
      TestDevice context(stealingModule(cluster), kResident, kMiB, true);
      context.launch("k", {.blocks = kBlocks, .threads = 1, .seed = seed, .seen = &seen});
      ASSERT_TRUE(context.finish());
      EXPECT_TRUE(seen.threadRaces.empty());
      const Words doers = context.words(kBlocks);
      for (std::uint32_t block = 0; block < kBlocks; ++block) {
        const std::uint32_t doer = doers[block] - 1;
        EXPECT_TRUE(block < kResident ? doer == block : doer < kResident && doer % cluster == block % cluster) << block;
      }
    }
  }
}

TEST(Blackwell, EachGpuGetsThePtxOfItsOwnFamily) {
  const Bytes image = readWhole(REWARP_BUILT_TESTS "/images/families.fatbin");
  for (const auto& [gpu, chosen] : {std::pair{90U, 90U}, {100, 100}, {103, 100}, {110, 90}, {120, 120}, {121, 90}})
    EXPECT_EQ(Module({image}, gpu).architecture(), chosen) << gpu;
}

}  // namespace
}  // namespace rewarp::cpu
