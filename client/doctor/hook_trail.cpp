#include "client/doctor/hook_trail.h"

#include <sys/stat.h>
#include <unistd.h>

#include <set>

#include "client/doctor/slurm.h"
#include "common/process.h"
#include "common/text.h"

namespace preheat::client::doctor {
namespace {

constexpr std::size_t most_files = 500;
constexpr std::size_t longest_trail = 5;

bool others_can_run(const fs::path& file, bool is_script) {
  std::error_code error;
  const auto allows = [&](const fs::path& path, fs::perms wanted) {
    return (fs::status(path, error).permissions() & wanted) == wanted;
  };
  for (const auto& spelling : {file, fs::canonical(file, error)}) {
    for (auto path = spelling; path.has_relative_path(); path = path.parent_path()) {
      if (!allows(path, fs::perms::others_exec)) return false;
    }
  }
  return !is_script || allows(file, fs::perms::others_read);
}

/// As opposed to a site's file that is merely mentioned, such as a log.
bool is_named_like_ours(const fs::path& path, std::string_view word) {
  return path.string().find("preheat/slurm/" + std::string(word)) != std::string::npos;
}

class Follower {
 public:
  Follower(std::string_view word, Trust trust, Trail& trail)
      : word_(word), trust_(trust), trail_(trail) {}

  /// `is_run` is false for a file that a script only names.
  Step look_at(const fs::path& path, bool is_run) {
    Step step{.path = path, .outsider = who_else_controls(path, trust_)};
    struct stat facts {};
    step.exists = stat(path.c_str(), &facts) == 0;
    step.is_hidden = !step.exists && errno == EACCES;
    if (!step.exists) return step;
    step.is_executable = S_ISREG(facts.st_mode) && (facts.st_mode & 0111) != 0;
    bool is_script = false;
    if (S_ISREG(facts.st_mode) && !is_our_program(path)) {
      try {
        const auto text = read_carefully(path, 256 * kibibyte);
        is_script = text.find('\0') == std::string::npos;
        // A log or a list of names runs nothing.
        if (is_script && (is_run || text.starts_with("#!"))) {
          step.script = read_script(text, word_, path);
        }
        if (!is_script && is_run) trail_.doubt = step.path + " is not a script";
        if (step.script.is_obscure) trail_.doubt = step.path + " computes what it runs";
      } catch (const Error& error) {
        is_script = true;
        if (step.is_executable) trail_.doubt = error.what();
      }
    }
    step.is_open_to_all = others_can_run(path, is_script);
    return step;
  }

  std::vector<fs::path> matches_of(const fs::path& named) {
    if (!is_pattern(named.string())) return {named};
    if (access(named.parent_path().c_str(), R_OK) != 0 && errno == EACCES) {
      trail_.doubt = "you may not list " + named.parent_path().string();
    }
    return glob_carefully(named);
  }

  /// Whether `step` leads to preheat. If so, the way is in the trail's steps.
  bool follow(const Step& step) {
    trail_.steps.push_back(step);
    if (is_our_program(step.path) || (!step.exists && is_named_like_ours(step.path, word_))) {
      return true;
    }
    if (const auto& program = step.script.program; !program.empty()) {
      if (program.find('$') == std::string::npos) {
        // Without a PATH, a shell has one of its own.
        const auto found =
            find_program(program, step.script.search_path + ":/usr/local/bin:/usr/bin");
        trail_.steps.push_back(look_at_program(found.value_or(program)));
      }
      return true;
    }
    for (const auto& named : step.script.paths) {
      for (const auto& path : matches_of(named)) {
        const bool has_room = trail_.steps.size() < longest_trail && seen_.size() < most_files;
        if (!has_room || !seen_.insert(path).second) continue;
        const bool is_interpreted = step.script.interpreted.contains(named);
        auto next = look_at(path, is_interpreted);
        if (is_interpreted) next.is_executable = next.is_open_to_all = true;
        if (follow(next)) return true;
      }
    }
    trail_.steps.pop_back();
    return false;
  }

 private:
  [[nodiscard]] bool is_our_program(const fs::path& path) const {
    std::error_code error;
    return word_ == "task-prolog" &&
           fs::weakly_canonical(path, error).filename() == "preheat-task-prolog";
  }

  Step look_at_program(const fs::path& path) {
    if (path.is_relative()) return {.path = path};
    auto step = look_at(path, false);
    step.script = {};
    return step;
  }

  std::string_view word_;
  Trust trust_;
  Trail& trail_;
  std::set<fs::path> seen_;
};

}  // namespace

Trail follow_hook(const std::vector<fs::path>& programs, bool may_be_patterns,
                  std::string_view word, Trust trust) {
  Trail trail;
  Follower follower(word, trust, trail);
  for (const auto& named : programs) {
    for (const auto& program : may_be_patterns ? follower.matches_of(named) : std::vector{named}) {
      trail.starts.push_back(follower.look_at(program, true));
      if (trail.steps.empty()) follower.follow(trail.starts.back());
    }
  }
  std::string search_path(hook_path);
  for (const auto& step : trail.steps) search_path += ":" + step.script.search_path;
  trail.finds_slurm_commands = find_program("sinfo", search_path).has_value();
  return trail;
}

}  // namespace preheat::client::doctor
