// preheat-task-prolog: `preheat hook task-prolog` as a small static program, which starts in a
// millisecond and runs in any container image.
#include "client/hooks/task_prolog.h"

int main() { return preheat::client::run_task_prolog(); }
