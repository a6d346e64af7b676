// Preloaded into MPI ranks, this has rank 1 learn late that its first PMIx fence has ended, as on a
// busy node. It says so on the standard error.
#include <dlfcn.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>

namespace {

using Callback = void (*)(int status, void* context);

std::atomic<Callback> first_callback = nullptr;

void call_late(int status, void* context) {
  std::fputs("rank 1 is late\n", stderr);
  std::thread([=] {
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    first_callback.load()(status, context);
  }).detach();
}

}  // namespace

int fence(const void* ranks, std::size_t rank_count, const void* options, std::size_t option_count,
          Callback callback, void* context) __asm__("PMIx_Fence_nb");

int fence(const void* ranks, std::size_t rank_count, const void* options, std::size_t option_count,
          Callback callback, void* context) {
  // Open MPI loads the library privately, where RTLD_NEXT does not look.
  static const auto real =
      reinterpret_cast<decltype(&fence)>(dlsym(dlopen("libpmix.so.2", RTLD_NOW), "PMIx_Fence_nb"));
  const char* rank = std::getenv("PMIX_RANK");
  if (rank != nullptr && std::string_view(rank) == "1" && first_callback == nullptr) {
    first_callback = callback;
    callback = call_late;
  }
  return real(ranks, rank_count, options, option_count, callback, context);
}
