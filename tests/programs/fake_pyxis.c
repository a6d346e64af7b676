// Stands in for pyxis and enroot. Like pyxis, it acts in task_init, as the user: the task gets the
// image's variables, and enters new user and mount namespaces with a root of their own.
//
// --container-image names a file of NAME=VALUE lines. The root has the host's /usr, /dev and /proc,
// an empty /tmp, and the bind mounts of /etc/enroot/mounts.d/50-preheat.fstab.
#define _GNU_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <sched.h>
#include <slurm/spank.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

SPANK_PLUGIN(pyxis, 1)

static char image[PATH_MAX];

static int set_image(int value, const char* argument, int is_remote) {
  (void)value, (void)is_remote;
  snprintf(image, sizeof image, "%s", argument);
  return 0;
}

int slurm_spank_init(spank_t spank, int count, char** options) {
  (void)count, (void)options;
  static struct spank_option option = {"container-image", "FILE", "", 1, 0, set_image};
  spank_option_register(spank, &option);
  return 0;
}

static bool write_to(const char* path, const char* format, unsigned id) {
  const int file = open(path, O_WRONLY | O_CLOEXEC);
  return dprintf(file, format, id) > 0;
}

// Below the current directory. As with `nofail`, a missing source is left out.
static bool bind(const char* source, const char* target) {
  struct stat facts;
  if (stat(source, &facts) != 0) return true;
  char path[PATH_MAX];
  snprintf(path, sizeof path, ".%s", target);
  for (char* slash = strchr(path, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    mkdir(path, 0755);
    *slash = '/';
  }
  if (S_ISDIR(facts.st_mode) ? mkdir(path, 0755) : mknod(path, S_IFREG | 0644, 0)) return false;
  return mount(source, path, NULL, MS_BIND | MS_REC, NULL) == 0;
}

static bool enter_container(void) {
  const uid_t uid = getuid();
  const gid_t gid = getgid();
  bool works = prctl(PR_SET_DUMPABLE, 1) == 0 && unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
               write_to("/proc/self/setgroups", "deny", 0) &&
               write_to("/proc/self/uid_map", "0 %u 1", uid) &&
               write_to("/proc/self/gid_map", "0 %u 1", gid) &&
               mount("none", "/tmp", "tmpfs", 0, NULL) == 0 && chdir("/tmp") == 0;
  const char* system[] = {"/usr", "/bin", "/lib", "/lib64", "/dev", "/proc", NULL};
  for (const char** each = system; works && *each != NULL; ++each) works = bind(*each, *each);
  FILE* fstab = setmntent("/etc/enroot/mounts.d/50-preheat.fstab", "re");
  for (struct mntent* line; works && fstab != NULL && (line = getmntent(fstab)) != NULL;) {
    works = bind(line->mnt_fsname, line->mnt_dir);
  }
  return works && mkdir("tmp", 01777) == 0 && syscall(SYS_pivot_root, ".", ".") == 0 &&
         umount2(".", MNT_DETACH) == 0 && chdir("/") == 0;
}

int slurm_spank_task_init(spank_t spank, int count, char** options) {
  (void)count, (void)options;
  if (image[0] == '\0') return 0;
  FILE* variables = fopen(image, "re");
  char name[100];
  char value[1000];
  while (variables != NULL && fscanf(variables, " %99[^=]=%999[^\n]", name, value) == 2) {
    spank_setenv(spank, name, value, 1);
  }
  if (variables != NULL && enter_container()) return 0;
  slurm_error("cannot start the container: %m");
  return -1;
}
