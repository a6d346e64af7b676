/// What preheat-bench prints, for a person, a script or the daemon.
#pragma once

#include <exception>
#include <string>

#include "common/error.h"
#include "preheat/v1/bench.pb.h"

namespace preheat::kernels::program {

enum class Format {
  text,
  json,
  /// One BenchEvent a line. The outcome is in the last one, so the exit status is 0 and mpirun has
  /// nothing to add.
  events,
};

class Output {
 public:
  /// Only one rank prints. The others only get their exit status.
  Output(Format format, bool prints) : format_(format), prints_(prints) {}

  void progress(const std::string& line) const;
  /// Every rank prints these. People get only the errors among them.
  void announce(const v1::BenchEvent& event) const;
  [[nodiscard]] ExitStatus result(const v1::BenchResult& result) const;
  [[nodiscard]] ExitStatus error(const std::exception& error) const;

 private:
  void print(int descriptor, const std::string& text) const;
  void print(const v1::BenchEvent& event) const;

  Format format_;
  bool prints_;
};

}  // namespace preheat::kernels::program
