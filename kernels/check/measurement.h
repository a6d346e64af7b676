/// Runs the probe of each quantity on an open device, and verifies the results.
#pragma once

#include <functional>
#include <stdexcept>

#include "kernels/backend/device.h"
#include "preheat/internal/check.pb.h"

namespace preheat::kernels::check {

class WrongAnswer : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

using AnnounceStage = std::function<void(internal::MeasureEvent::Stage)>;

/// Throws WrongAnswer, or whatever the back end throws.
[[nodiscard]] internal::Measurement measure_device(backend::Device& device,
                                                   const internal::MeasureRequest& request,
                                                   const AnnounceStage& announce);

}  // namespace preheat::kernels::check
