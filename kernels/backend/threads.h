/// Finds out whether threads can be started, before a library tries it.
#pragma once

namespace preheat::kernels::backend {

/// Throws Fault::unavailable unless this many more threads can run at once. OpenMP and Open MPI end
/// the process with status 1 when they cannot start one, and that status means a wrong answer.
void require_threads(int count);

}  // namespace preheat::kernels::backend
