#include "daemon/rpc/server_limits.h"

#include <limits>

#include <grpc/compression.h>
#include <grpcpp/server.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/server_interceptor.h>

#include "common/units.h"
#include "daemon/metrics/refusals.h"

namespace preheat::daemon::rpc {
namespace {

namespace hooks = grpc::experimental;

constexpr std::size_t buffer_bytes = 64 * mebibyte;
/// These are bounded by the number of threads.
constexpr std::size_t small_response_bytes = 32 * kibibyte;
constexpr std::size_t max_unread_bytes = 16 * mebibyte;

class WithoutPlugins final : public grpc::ServerBuilderOption {
  void UpdateArguments(grpc::ChannelArguments* /*arguments*/) override {}
  void UpdatePlugins(std::vector<std::unique_ptr<grpc::ServerBuilderPlugin>>* plugins) override {
    plugins->clear();
  }
};

using UnreadBytes = ServerLimits::UnreadBytes;

/// A response stays in memory until the caller has read it, which is after the guard has released
/// the call, and outside gRPC's quota. One of these lasts as long as its call.
class ResponseMeter final : public hooks::Interceptor {
 public:
  ResponseMeter(const grpc::ServerContextBase& context, UnreadBytes unread_bytes)
      : context_(context), unread_bytes_(std::move(unread_bytes)) {}
  ~ResponseMeter() override { *unread_bytes_ -= own_bytes_; }

  void Intercept(hooks::InterceptorBatchMethods* batch) override {
    if (batch->QueryInterceptionHookPoint(hooks::InterceptionHookPoints::PRE_SEND_MESSAGE)) {
      if (const auto* response = batch->GetSerializedSendMessage()) count(response->Length());
    }
    batch->Proceed();
  }

 private:
  void count(std::size_t bytes) {
    if (bytes <= small_response_bytes) return;
    own_bytes_ += bytes;
    if (unread_bytes_->fetch_add(bytes) < max_unread_bytes) return;
    ++refusals.calls;
    context_.TryCancel();
  }

  const grpc::ServerContextBase& context_;
  UnreadBytes unread_bytes_;
  std::size_t own_bytes_ = 0;
};

class ResponseMeters final : public hooks::ServerInterceptorFactoryInterface {
 public:
  explicit ResponseMeters(UnreadBytes unread_bytes) : unread_bytes_(std::move(unread_bytes)) {}

  hooks::Interceptor* CreateServerInterceptor(hooks::ServerRpcInfo* call) override {
    return new ResponseMeter(*call->server_context(), unread_bytes_);
  }

 private:
  UnreadBytes unread_bytes_;
};

}  // namespace

ServerLimits::ServerLimits(Settings settings) : settings_(settings) { quota_.Resize(buffer_bytes); }

std::unique_ptr<grpc::Server> ServerLimits::start(grpc::ServerBuilder& builder) {
  builder.SetOption(std::make_unique<WithoutPlugins>());
  // gRPC checks a request's size only once all of it has arrived, and before it is decompressed.
  builder.SetResourceQuota(quota_);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  builder.SetMaxReceiveMessageSize(static_cast<int>(settings_.request_bytes));
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, settings_.calls_per_connection);
  std::vector<std::unique_ptr<hooks::ServerInterceptorFactoryInterface>> meters;
  meters.push_back(std::make_unique<ResponseMeters>(unread_bytes_));
  builder.experimental().SetInterceptorCreators(std::move(meters));
  // gRPC aborts if the quota has no room for a new server's first thread.
  quota_.SetMaxThreads(std::numeric_limits<int>::max());
  auto server = builder.BuildAndStart();
  quota_.SetMaxThreads(settings_.threads);
  return server;
}

}  // namespace preheat::daemon::rpc
