#include <gtest/gtest.h>

#include "common/file.h"
#include "daemon/cache/model/formats.h"
#include "daemon/cache/model/tool_rules.h"
#include "daemon/config/tool_table.h"

namespace preheat::daemon::cache {
namespace {

using namespace std::string_literals;

ToolRules rules_of(const std::string& name) {
  static const auto tools = built_in_tools();
  return ToolRules(*std::ranges::find(tools, name, &internal::Tool::name));
}

/// The key of a file that is content, or else what it is.
std::string role(const std::string& tool, const std::string& path) {
  const auto found = rules_of(tool).role_of(path);
  return found.litter ? "litter" : found.scratch ? "scratch" : path.substr(0, found.key_length);
}

TEST(BuiltInTools, KnowEachLayout) {
  const std::vector<std::array<std::string, 3>> cases{
      {"cuda", "a/3/f00d", "a/3/f00d"},
      {"cuda", "index", "scratch"},
      {"triton", "KEY/add.cubin", "KEY"},
      {"triton", "KEY/tmp.pid_7_x/add.cubin", "litter"},
      {"triton", "tmp.9c-1d/add.cubin", "litter"},
      {"inductor", "fxgraph/ab/key/sum", "fxgraph/ab/key/sum"},
      {"inductor", "locks/x.lock", "scratch"},
      {"inductor", "ab/.123.456.tmp", "litter"},
      {"jiterator", "k_arch9.0_sass_1_f_tmp_77", "litter"},
      {"cupy", "0a1b.hsaco", "0a1b.hsaco"},
      {"cupy", "tmpx8_z", "litter"},
      {"comgr", "llvmcache-12", "llvmcache-12"},
      {"comgr", "Comgr-1.tmp.o", "litter"},
      {"miopen", "kernels/gfx90a68.ukdb", "kernels/gfx90a68.ukdb"},
      {"miopen", "kernels/gfx90a68.ukdb-wal", "scratch"},
      {"miopen", "tuning/gfx90a68.HIP.3_1.ufdb.txt", "tuning/gfx90a68.HIP.3_1.ufdb.txt"},
      {"jax", "jit_f-9c-cache", "jit_f-9c"},
      {"jax", "jit_f-9c-atime", "scratch"},
      {"jax", "xla_gpu_per_fusion_autotune_cache_dir/9c.textproto",
       "xla_gpu_per_fusion_autotune_cache_dir/9c"},
      {"jax", "xla_gpu_per_fusion_autotune_cache_dir/1d/9c.pb",
       "xla_gpu_per_fusion_autotune_cache_dir/1d/9c"},
      {"jax", "xla_gpu_per_fusion_autotune_cache_dir/tmp/9c.textproto", "litter"},
      {"numba", "d_1/m.f-3.py311.12.nbc", "d_1/m.f-3.py311"},
      {"numba", "d_1/m.f-3.py311.nbi", "d_1/m.f-3.py311"},
      {"numba", "d_1/m.f-3.py311.nbi.tmp.9f", "litter"},
      {"vllm", "torch_compile_cache/9c/rank_0_0/backbone/vllm_compile_cache.py",
       "torch_compile_cache/9c"},
      {"vllm", "torch_compile_cache/9c/rank_0_0/backbone/cache_key_factors.json", "scratch"},
      {"vllm", "torch_compile_cache/torch_aot_compile/9c/rank_1_0/model",
       "torch_compile_cache/torch_aot_compile/9c"},
      {"vllm", "torch_compile_cache/torch_aot_compile/9c/rank_1_0/model.77.tmp", "litter"},
      {"flashinfer", ".cache/flashinfer/90/cached_ops/op/op.so",
       ".cache/flashinfer/90/cached_ops/op"},
      {"flashinfer", ".cache/flashinfer/90/cached_ops/tmp/op.lock", "scratch"},
      {"torch_extensions", "op/lock", "litter"},
      {"deepgemm", "cache/kernel.gemm.1/kernel.cubin", "cache/kernel.gemm.1"},
      {"deepgemm", "tmp/1/kernel.cubin", "litter"},
      {"warp", "1.8.0/wp_m_9c/m.sm90.ptx", "1.8.0/wp_m_9c"},
      {"warp", "wp_m_9c_p12_t34/m.cu", "litter"},
      {"warp", "1.8.0/lto/9c_fatbin.lto", "1.8.0/lto/9c"},
      {"warp", "1.8.0/lto/9c.meta", "1.8.0/lto/9c"},
      {"warp", "1.8.0/lto_p12_t34/9c.lto", "litter"},
      {"deepgemm", "cache/gemm.1/.committed", "cache/gemm.1"},
      {"deepgemm", "locks/gemm", "scratch"},
      {"deepep", "cache/kernel.dispatch.1/kernel.cu", "cache/kernel.dispatch.1"},
      {"trtllm_deepgemm", "cache/gemm_1/nvcc_kernel.cubin", "cache/gemm_1"},
      {"tilelang", "0.1/linux-x86_64/kernels/9c/params.pkl", "0.1/linux-x86_64/kernels/9c"},
      {"tilelang", "0.1/cuda-binaries/9c.cubin", "0.1/cuda-binaries/9c.cubin"},
      {"tilelang", "0.1/linux-x86_64/.staging/9c_1_d/params.pkl", "litter"},
      {"cute_dsl", "cute_dsl_9c.mlir", "cute_dsl_9c.mlir"},
      {"cute_dsl", "tmp.pid_7_x/cute_dsl_9c.mlir", "litter"},
      {"flash_attention", "1d/9c.o", "1d/9c.o"},
      {"flash_attention", "1d/9c.lock", "scratch"},
      {"quack", "1d/9c.o", "1d/9c.o"},
      {"quack", "1d/9c.o.tmp.77", "litter"},
      {"tvm_ffi", "op_0123456789abcdef/op.so", "op_0123456789abcdef"},
      {"tvm_ffi", "op_0123456789abcdef/lock", "scratch"},
      {"sglang", "sm90/op/build-1d/deps-9c/op.so", "sm90/op/build-1d/deps-9c"},
      {"sglang", "sm90/op/build-1d/.staging-9c/op.so", "litter"},
      {"helion", "9c.best_config", "9c.best_config"},
      {"pycuda", "9c.cubin", "9c.cubin"},
      {"occa", "cache/9c/binary", "cache/9c"},
      {"occa", "cache/9c/0123456789abcdef.binary", "litter"},
      {"python", "startup/sitecustomize.py", "scratch"},
      {"pocl", "FK/HASH/last_accessed", "scratch"}};
  for (const auto& [tool, path, expected] : cases) EXPECT_EQ(role(tool, path), expected) << path;
}

TEST(BuiltInTools, OnlyInductorsGraphsAreCounted) {
  EXPECT_TRUE(rules_of("inductor").is_counted("aotautograd/key/sum"));
  EXPECT_FALSE(rules_of("inductor").is_counted("ab/kernel.py"));
}

TEST(IsCompleteEntry, ATritonKernelNeedsItsGroupFile) {
  std::vector<EntryFile> files{{"/add.ttir", "text"}};
  EXPECT_FALSE(rules_of("triton").is_complete_entry("KEY", files));
  files.push_back({"/__grp__add.json", R"({"child_paths": {}})"});
  EXPECT_TRUE(rules_of("triton").is_complete_entry("KEY", files));
}

TEST(IsCompleteEntry, ADeepJitKernelNeedsItsMarkerAndAnOlderOneDoesNot) {
  std::vector<EntryFile> files{{"/kernel.cu", "text"}, {"/kernel.cubin", read_file("/bin/true")}};
  EXPECT_TRUE(rules_of("deepgemm").is_complete_entry("cache/kernel.gemm.1", files));
  EXPECT_FALSE(rules_of("deepgemm").is_complete_entry("cache/gemm.1", files));
  files.push_back({"/.committed", ""});
  EXPECT_TRUE(rules_of("deepgemm").is_complete_entry("cache/gemm.1", files));
}

TEST(IsCompleteEntry, AFlashInferModuleInCuTeDslNeedsNoLibrary) {
  std::vector<EntryFile> files{{"/kernel.o", read_file("/bin/true")}};
  EXPECT_FALSE(rules_of("flashinfer").is_complete_entry("90/cached_ops/op", files));
  files.push_back({"/meta.json", "{}"});
  EXPECT_TRUE(rules_of("flashinfer").is_complete_entry("90/cached_ops/op", files));
}

TEST(IsCompleteEntry, ANumbaIndexThatIsNewerThanItsCodeIsNot) {
  const auto pickle = "\x80\x04N."s;
  EXPECT_TRUE(rules_of("numba").is_complete_entry(
      "f", std::vector<EntryFile>{{".1.nbc", pickle, 2}, {".nbi", pickle, 1}}));
  EXPECT_FALSE(rules_of("numba").is_complete_entry(
      "f", std::vector<EntryFile>{{".1.nbc", pickle, 1}, {".nbi", pickle, 2}}));
}

TEST(Formats, NoTruncationOfAFileIsComplete) {
  const std::map<Format, std::string> samples{
      {internal::Tool::JSON, R"({"a": "}\"", "b": [NaN]})"},
      {internal::Tool::PICKLE, "\x80\x04\x8c\x03..."s + "C\x01.\x86."},
      {internal::Tool::COMPRESSED, "\x78\x9c\x4b\x04\x00\x00\x62\x00\x62"s},
      {internal::Tool::SHA1_PREFIXED, "a9993e364706816aba3e25717850c26c9cd0d89dabc"},
      {internal::Tool::BITCODE, "BC\xc0\xde\x5d\x0c\x00\x00\x01\x00\x00\x00name"s},
      {internal::Tool::ELF, read_file("/bin/true")}};
  for (const auto& [format, bytes] : samples) {
    EXPECT_TRUE(is_complete(format, FileContent(std::string_view(bytes)))) << format;
    for (std::size_t length = 0; length < bytes.size(); length += 1 + length / 100) {
      EXPECT_FALSE(is_complete(format, FileContent(std::string_view(bytes).substr(0, length))))
          << format << " at " << length;
    }
  }
}

}  // namespace
}  // namespace preheat::daemon::cache
