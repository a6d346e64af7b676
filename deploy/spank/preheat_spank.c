// A SPANK plugin that takes the place of preheat's TaskProlog, and ends a job's output with a line
// when its node was at fault. Build it on each upgrade of Slurm, with that release's headers:
//
//   cc -shared -fPIC -o /usr/local/lib/preheat_spank.so preheat_spank.c
//
// and make this the last line of plugstack.conf, after pyxis:
//
//   optional /usr/local/lib/preheat_spank.so [summary] [run_dir=/run/preheat]
//
// It only starts preheat's programs, as the job's user and under a deadline, and passes on what
// they print. Every callback returns success, so it cannot fail a job.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <slurm/spank.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define BIN "/usr/bin"

SPANK_PLUGIN(preheat, 1)

// `preheat doctor` reads this from the built file.
#define QUOTE(text) #text
#define QUOTE_VALUE(macro) QUOTE(macro)
const char preheat_built_for[] = "preheat-spank " QUOTE_VALUE(SLURM_VERSION_NUMBER) " " BIN;

// Both programs give up a second sooner by themselves.
enum { task_prolog_ms = 3000, job_end_ms = 5000 };

static const uint32_t batch_step = 0xfffffffb;
static const uint32_t extern_step = 0xfffffffc;
static const gid_t no_group = 65534;
static const char run_dir_prefix[] = "PREHEAT_RUN_DIR=";
// With this prefix, srun passes it on whatever --export says.
static const char in_batch_variable[] = "SLURM_PREHEAT_IN_BATCH";

// slurmstepd loads the plugin anew for each step.
static int task_prolog = -1;
static char run_dir_variable[PATH_MAX];
static bool wants_summary;
static uint32_t ended_tasks;
static bool has_failed_task;
static char output[1 << 16];

struct Program {
  int file;
  char** arguments;
  char** environment;
  // The job's user, if the caller is still root.
  const uid_t* uid;
  int timeout_ms;
};

static int64_t now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void close_from(int first) {
#ifdef SYS_close_range
  if (syscall(SYS_close_range, first, ~0U, 0) == 0) return;
#endif
  const long limit = sysconf(_SC_OPEN_MAX);
  for (int file = first; file < limit; ++file) close(file);
}

// This process is outside the job's limits. With another group than theirs, the user cannot trace
// it.
static bool become(uid_t uid) {
  return setgroups(0, NULL) == 0 && setresgid(no_group, no_group, no_group) == 0 &&
         setresuid(uid, uid, uid) == 0 && chdir("/") == 0;
}

// In the child. It keeps none of slurmstepd's descriptors.
static void execute(const struct Program* program, int pipe_end) {
  enum { program_file = 3 };
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, NULL);
  const int null = open("/dev/null", O_RDWR);
  if (dup2(pipe_end, STDOUT_FILENO) < 0 || dup2(null, STDIN_FILENO) < 0 ||
      dup2(null, STDERR_FILENO) < 0 || dup2(program->file, program_file) < 0) {
    return;
  }
  close_from(program_file + 1);
  if (program->uid != NULL && !become(*program->uid)) return;
  fexecve(program_file, program->arguments, program->environment);
}

// False unless all of it came in time, and fits into `output`.
static bool read_output(int pipe_end, int64_t deadline) {
  struct pollfd readable = {.fd = pipe_end, .events = POLLIN};
  size_t size = 0;
  for (int64_t now = now_ms(); now < deadline && size < sizeof output - 1; now = now_ms()) {
    if (poll(&readable, 1, (int)(deadline - now)) <= 0) continue;
    const ssize_t count = read(pipe_end, output + size, sizeof output - 1 - size);
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) size += (size_t)count;
    output[size] = '\0';
    if (count == 0) return true;
  }
  return false;
}

static bool has_ended(pid_t child, int* status, int64_t deadline) {
  while (waitpid(child, status, WNOHANG) == 0) {
    if (now_ms() >= deadline) return false;
    usleep(200);
  }
  return true;
}

// Whether the program succeeded in time. What it printed is then in `output`.
static bool run(const struct Program* program) {
  const int64_t deadline = now_ms() + program->timeout_ms;
  int ends[2];
  if (program->file < 0 || pipe2(ends, O_CLOEXEC) != 0) return false;
  const pid_t child = fork();
  if (child == 0) {
    execute(program, ends[1]);
    _exit(127);
  }
  close(ends[1]);
  const bool is_complete = child > 0 && read_output(ends[0], deadline);
  close(ends[0]);
  if (child < 0) return false;
  int status = 0;
  if (has_ended(child, &status, is_complete ? deadline : 0)) return is_complete && status == 0;
  kill(child, SIGKILL);
  has_ended(child, &status, now_ms() + 100);  // One that is stuck in the kernel is left behind.
  return false;
}

// What follows the prefix, or NULL if the text starts otherwise.
static char* after(const char* prefix, char* text) {
  return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

// 0 if Slurm does not say.
static uint32_t number_of(spank_t spank, spank_item_t item) {
  uint32_t number = 0;
  spank_get_item(spank, item, &number);
  return number;
}

// As Slurm does for a TaskProlog.
static void obey(spank_t spank, char* line) {
  char* rest = NULL;
  if ((rest = after("export ", line)) != NULL) {
    const char* name = strsep(&rest, "=");
    if (rest != NULL) spank_setenv(spank, name, rest, 1);
  } else if ((rest = after("unset ", line)) != NULL) {
    spank_unsetenv(spank, rest);
  } else if ((rest = after("print ", line)) != NULL) {
    dprintf(STDOUT_FILENO, "%s\n", rest);
  }
}

// On the host, before any container exists. A descriptor from user_init would not reach the tasks
// under SlurmdParameters=contain_spank.
int slurm_spank_init_post_opt(spank_t spank, int count, char** options) {
  if (spank_remote(spank) != 1) return ESPANK_SUCCESS;
  const char* run_dir = "/run/preheat";
  for (int each = 0; each < count; ++each) {
    const char* named = after("run_dir=", options[each]);
    if (named != NULL) run_dir = named;
    if (strcmp(options[each], "summary") == 0) wants_summary = true;
  }
  snprintf(run_dir_variable, sizeof run_dir_variable, "%s%s", run_dir_prefix, run_dir);
  task_prolog = open(BIN "/preheat-task-prolog", O_PATH | O_CLOEXEC);
  return ESPANK_SUCCESS;
}

// As the user, and inside the container that pyxis has just entered. So the program sees the
// image's variables and mounts. It is static and already open, and needs no file of the image.
int slurm_spank_task_init(spank_t spank, int count, char** options) {
  (void)count, (void)options;
  if (number_of(spank, S_JOB_STEPID) == batch_step) spank_setenv(spank, in_batch_variable, "1", 1);
  char** variables = NULL;
  if (spank_get_item(spank, S_JOB_ENV, &variables) != ESPANK_SUCCESS || variables == NULL) {
    return ESPANK_SUCCESS;
  }
  size_t size = 0;
  while (variables[size] != NULL) ++size;
  char** environment = calloc(size + 2, sizeof *environment);
  if (environment == NULL) return ESPANK_SUCCESS;
  char** end = environment;
  for (; *variables != NULL; ++variables) {
    if (after(run_dir_prefix, *variables) == NULL) *end++ = *variables;
  }
  *end = run_dir_variable;

  char* arguments[] = {"preheat-task-prolog", NULL};
  if (run(&(struct Program){task_prolog, arguments, environment, NULL, task_prolog_ms})) {
    for (char* rest = output; rest != NULL;) obey(spank, strsep(&rest, "\n"));
  }
  free(environment);
  return ESPANK_SUCCESS;
}

// The program gets nothing of the job's environment.
static void print_last_line(spank_t spank, bool with_summary) {
  uid_t uid = 0;
  if (spank_get_item(spank, S_JOB_UID, &uid) != ESPANK_SUCCESS) return;
  char job_variable[32];
  snprintf(job_variable, sizeof job_variable, "SLURM_JOB_ID=%u", number_of(spank, S_JOB_ID));
  char* arguments[] = {"preheat", "hook", "job-end", with_summary ? "--summary" : NULL, NULL};
  char* environment[] = {job_variable, run_dir_variable, NULL};
  const int file = open(BIN "/preheat", O_PATH | O_CLOEXEC);
  if (file < 0) return;
  if (run(&(struct Program){file, arguments, environment, &uid, job_end_ms})) {
    output[strcspn(output, "\n")] = '\0';
    if (output[0] != '\0') slurm_spank_log("%s", output);
  }
  close(file);
}

// As root, after each task. A batch script runs on one node only, so the job's other nodes speak at
// the end of a step that has failed. Its other steps wait for nothing.
int slurm_spank_task_exit(spank_t spank, int count, char** options) {
  (void)count, (void)options;
  int status = 0;
  spank_get_item(spank, S_TASK_EXIT_STATUS, &status);
  has_failed_task = has_failed_task || status != 0;
  const uint32_t step = number_of(spank, S_JOB_STEPID);
  if (++ended_tasks < number_of(spank, S_JOB_LOCAL_TASK_COUNT) || step == extern_step) {
    return ESPANK_SUCCESS;
  }
  char value[2];
  const bool ends_output = step == batch_step || spank_getenv(spank, in_batch_variable, value,
                                                              sizeof value) != ESPANK_SUCCESS;
  if (ends_output || has_failed_task) {
    print_last_line(spank, wants_summary && ends_output && number_of(spank, S_JOB_NODEID) == 0);
  }
  return ESPANK_SUCCESS;
}
