#include "client/doctor/hook_files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <span>

#include "client/doctor/slurm.h"
#include "common/process.h"
#include "common/text.h"

namespace preheat::client::doctor {
namespace {

constexpr std::size_t max_searched_files = 500;
constexpr std::size_t max_chain_length = 5;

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

/// The value in the last line of the form NAME=VALUE or export NAME=VALUE.
std::string assigned_in(std::string_view script, const std::string& name) {
  std::string value;
  for (auto line : split(script, "\n")) {
    line = trim(line.substr(0, std::min(line.find(" #"), line.find(';'))));
    if (line.starts_with("export ")) line.remove_prefix(line.find(' ') + 1);
    if (line.starts_with(name + "=")) value = line.substr(name.size() + 1);
  }
  return value;
}

class HookSearch {
 public:
  HookSearch(HookNames names, TrustedWriters trust, HookFiles& files)
      : names_(names), trust_(trust), files_(files) {}

  void start_at(const fs::path& program) {
    std::string script;
    files_.configured.push_back(look_at(program, true, script));
    if (files_.chain.empty()) leads_to_preheat(files_.configured.back(), script);
  }

  std::vector<fs::path> expand(const fs::path& pattern) {
    if (!is_pattern(pattern.string())) return {pattern};
    if (access(pattern.parent_path().c_str(), R_OK) != 0 && errno == EACCES) {
      files_.doubt = "you may not list " + pattern.parent_path().string();
    }
    note_change(pattern.parent_path());
    return glob_untrusted(pattern);
  }

 private:
  void note_change(const fs::path& path) {
    files_.changed_at = std::max(files_.changed_at, time_of_last_change(path));
  }

  [[nodiscard]] bool is_our_task_prolog(const fs::path& path) const {
    return names_.command == "task-prolog" && path.filename() == "preheat-task-prolog";
  }

  [[nodiscard]] bool resolves_to_our_task_prolog(const fs::path& path) const {
    std::error_code error;
    return is_our_task_prolog(fs::weakly_canonical(path, error));
  }

  /// Fills `script` with the file's text, without quotes, if it is a script. `is_run` is false for
  /// a file that is only mentioned, which may be a log.
  HookFile look_at(const fs::path& path, bool is_run, std::string& script) {
    HookFile file{.path = path, .other_writer = who_else_controls(path, trust_)};
    struct stat facts {};
    file.exists = stat(path.c_str(), &facts) == 0;
    file.is_hidden = !file.exists && errno == EACCES;
    if (!file.exists) return file;
    file.is_executable = S_ISREG(facts.st_mode) && (facts.st_mode & 0111) != 0;
    bool is_text = false;
    if (S_ISREG(facts.st_mode) && !resolves_to_our_task_prolog(path)) {
      try {
        const auto text = read_untrusted(path, 256 * kibibyte);
        is_text = text.find('\0') == std::string::npos;
        if (is_text && (is_run || text.starts_with("#!"))) script = text;
        if (!is_text && is_run) files_.doubt = file.path + " is not a script";
      } catch (const Error& error) {
        is_text = true;
        if (file.is_executable) files_.doubt = error.what();
      }
    }
    if (is_run || !script.empty()) note_change(path);
    std::erase_if(script, [](char letter) { return letter == '"' || letter == '\''; });
    file.is_open_to_all = others_can_run(path, is_text);
    file.has_dos_line_ends =
        script.starts_with("#!") && script.substr(0, script.find('\n')).ends_with('\r');
    file.run_dir = assigned_in(script, "PREHEAT_RUN_DIR");
    file.search_path = assigned_in(script, "PATH");
    return file;
  }

  /// If so, the files on the way stay in the chain.
  bool leads_to_preheat(const HookFile& file, const std::string& script) {
    files_.chain.push_back(file);
    const bool is_shipped = file.path.ends_with(fmt::format("preheat/slurm/{}", names_.script));
    if (resolves_to_our_task_prolog(file.path) || (is_shipped && !file.exists)) return true;
    for (const auto typed : split(script, "\n")) {
      std::string line(typed);
      for (const auto own_directory : split("$(dirname $0),`dirname $0`,${0%/*}", ",")) {
        if (const auto start = line.find(own_directory); start != std::string::npos) {
          line.replace(start, own_directory.size(), fs::path(file.path).parent_path());
        }
      }
      auto words = split(line, " \t\r;|&()<>`,=");
      words.erase(std::ranges::find_if(words, [](auto word) { return word.starts_with('#'); }),
                  words.end());
      if (calls_preheat(words, file, script) || names_file_that_leads_to_preheat(words, file)) {
        return true;
      }
    }
    files_.chain.pop_back();
    return false;
  }

  bool calls_preheat(std::span<const std::string_view> words, const HookFile& file,
                     const std::string& script) {
    for (; !words.empty(); words = words.subspan(1)) {
      std::string program(words[0]);
      const bool is_client =
          fs::path(program).filename() == "preheat" && words.size() > 2 && words[1] == "hook";
      if (is_client && words[2].starts_with('$')) note_computed_path(file);
      if (is_client ? words[2] != names_.command : !is_our_task_prolog(program)) continue;
      // The shipped scripts name the programs' directory in this variable.
      if (const auto bin = assigned_in(script, "bin");
          !bin.empty() && program.starts_with("$bin/")) {
        program.replace(0, program.find('/'), bin);
      }
      if (program.find('$') != std::string::npos) return true;
      // Without a PATH, a shell has one of its own.
      const auto found = find_program(program, file.search_path + ":/usr/local/bin:/usr/bin");
      if (std::string ignored; found || program.starts_with('/')) {
        files_.chain.push_back(look_at(found.value_or(program), false, ignored));
      } else if (program.find('/') == std::string::npos) {
        files_.chain.push_back({.path = program});
      }
      return true;
    }
    return false;
  }

  bool names_file_that_leads_to_preheat(std::span<const std::string_view> words,
                                        const HookFile& file) {
    // Patterns outside a loop, such as an epilog's `rm -r /tmp/*`, match users' files.
    const bool is_loop = std::ranges::count(words, "for") > 0;
    bool runs_directory = false;
    std::string_view previous;
    for (const auto word : words) {
      const auto command = fs::path(std::exchange(previous, word)).filename().string();
      const bool is_sourced = std::ranges::count(split(". source sh bash", " "), command) > 0;
      runs_directory = runs_directory || command == "run-parts";
      std::string named(word);
      if (named.ends_with("preheat/slurm")) named += fmt::format("/{}", names_.script);
      if (runs_directory && !named.starts_with('-')) named += "/*";
      if (is_pattern(named) && !is_loop && !runs_directory) continue;
      if (!named.starts_with('/') || named.find('$') != std::string::npos) {
        if (is_pattern(named) || named.ends_with(fmt::format("/{}", names_.script))) {
          note_computed_path(file);
        }
        continue;
      }
      if (any_match_leads_to_preheat(named, is_sourced)) return true;
    }
    return false;
  }

  bool any_match_leads_to_preheat(const fs::path& pattern, bool is_sourced) {
    for (const auto& path : expand(pattern)) {
      if (files_.chain.size() >= max_chain_length || seen_.size() >= max_searched_files) break;
      if (!seen_.insert(path).second) continue;
      std::string script;
      auto next = look_at(path, is_sourced, script);
      if (is_sourced) next.is_executable = next.is_open_to_all = true;
      if (leads_to_preheat(next, script)) return true;
    }
    return false;
  }

  void note_computed_path(const HookFile& file) {
    files_.doubt = file.path + " computes what it runs";
  }

  HookNames names_;
  TrustedWriters trust_;
  HookFiles& files_;
  std::set<fs::path> seen_;
};

}  // namespace

HookFiles find_hook_files(const std::vector<fs::path>& programs, bool may_be_patterns,
                          HookNames names, TrustedWriters trust) {
  HookFiles files;
  HookSearch search(names, trust, files);
  for (const auto& named : programs) {
    for (const auto& program : may_be_patterns ? search.expand(named) : std::vector{named}) {
      search.start_at(program);
    }
  }
  std::string search_path(hook_path);
  for (const auto& file : files.chain) search_path += ":" + file.search_path;
  files.finds_slurm_commands = find_program("sinfo", search_path).has_value();
  return files;
}

}  // namespace preheat::client::doctor
