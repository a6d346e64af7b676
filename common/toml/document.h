/// A TOML file whose errors all name the file, the line and the key.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace preheat {

/// One key and its value.
class Setting {
 public:
  using Reader = std::function<void(const Setting&)>;
  struct Key {
    std::string name;
    Reader read;
  };

  /// The document's top table. Throws Fault::bad_input when the text is not TOML.
  [[nodiscard]] static Setting parse(std::string_view text, const std::string& file_name);
  /// A value from the command line. `flag` replaces the file and line in messages.
  [[nodiscard]] static Setting from_flag(const std::string& flag, std::string_view text);

  [[nodiscard]] const std::string& key() const { return key_; }
  /// A string, or a number as it would be written in one.
  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] bool boolean() const;
  /// A single string counts as a list of one.
  [[nodiscard]] std::vector<std::string> texts() const;
  /// The settings of a table, in the file's order.
  [[nodiscard]] const std::vector<Setting>& members() const;
  /// A table's member, or null. For callers that read only some keys. Throws when the key is
  /// spelled in another letter case or with hyphens, which they would otherwise silently ignore.
  [[nodiscard]] const Setting* find(std::string_view key) const;

  /// Hands each member of a table to the reader of its key, and refuses any other key.
  void read_members(const std::vector<Key>& keys) const;
  /// Prefixes any Error from `reader` with this setting's file and line, unless it has them.
  void read_with(const Reader& reader) const;

 private:
  enum class Type { text, boolean, list, table, other };
  struct Builder;

  std::string place_;
  std::string key_;
  unsigned line_ = 0;
  Type type_ = Type::other;
  std::string text_;
  std::vector<Setting> members_;
};

}  // namespace preheat
