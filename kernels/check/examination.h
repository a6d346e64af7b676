/// The measurements of a check, on a device that is open.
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
[[nodiscard]] internal::Measurement examine(backend::Device& device,
                                            const internal::MeasureRequest& request,
                                            const AnnounceStage& announce);

}  // namespace preheat::kernels::check
