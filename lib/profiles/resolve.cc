// From what the user typed to a profile.
#include <mutex>

#include <absl/strings/ascii.h>

#include "lib/ir/exceptions.h"
#include "lib/ir/words.h"
#include "lib/os/buffer.h"
#include "lib/profiles/statements.h"

namespace onnxmend {

// Made by cmake/embed.cmake.
std::map<std::string_view, std::string_view> ProfileFiles();

namespace {

namespace fs = std::filesystem;

constexpr size_t kLargestProfile = size_t{16} << 20;
constexpr int kMostFiles = 64;

const std::vector<ProfileText>& BuiltinTexts() {
  static const auto* const texts = [] {
    auto* all = new std::vector<ProfileText>;
    for (const auto& [name, text] : ProfileFiles())
      all->emplace_back(text, fmt::format("{}.profile", name), true);
    return all;
  }();
  return *texts;
}

std::string WithRelease(std::string_view name, Version release) {
  return fmt::format("{}-{}.{}", name, release.major, release.minor);
}

// What follows `name` in `typed`, whatever their case and separators. Nothing if it starts
// otherwise.
std::optional<std::string_view> After(std::string_view name, std::string_view typed) {
  auto skip = [&] {
    typed.remove_prefix(std::min(typed.find_first_not_of("-_ .=@"), typed.size()));
  };
  for (const char letter : name) {
    if (letter == '-' || letter == '_' || letter == '.') continue;
    skip();
    if (typed.empty() || absl::ascii_tolower(typed.front()) != absl::ascii_tolower(letter))
      return std::nullopt;
    typed.remove_prefix(1);
  }
  skip();
  return typed;
}

// The release that `typed` asks of this runtime, or nothing if it names another.
std::optional<Version> ReleaseAskedOf(const ProfileText& text, std::string_view typed) {
  for (const std::string_view name : text.names) {
    const std::optional<std::string_view> rest = After(name, typed);
    if (rest && rest->empty()) return text.usual.value_or(Version());
    std::optional<Version> asked = rest && text.usual ? ParseVersion(*rest) : std::nullopt;
    if (!asked) continue;
    // What is repaired for the first of a series serves the others too.
    const auto first = std::ranges::find(text.releases, asked->major, &Version::major);
    if (asked->minor < 0) asked->minor = first == text.releases.end() ? 0 : first->minor;
    return asked;
  }
  return std::nullopt;
}

class Resolver {
 public:
  explicit Resolver(const std::vector<std::string>& added = {}) {
    for (const std::string& text : added) added_.emplace_back(text, "an added profile");
  }

  // A path counts from `folder`. Throws std::invalid_argument or ProfileError.
  std::shared_ptr<const Profile> Find(std::string_view typed, const fs::path& folder = {}) {
    std::vector<std::string> names;
    for (const std::vector<ProfileText>* texts : {&std::as_const(added_), &BuiltinTexts()}) {
      for (const ProfileText& text : *texts) {
        if (const auto release = ReleaseAskedOf(text, Trimmed(typed)))
          return Cached(text, *release);
        if (!text.names.empty()) names.emplace_back(text.names.front());
      }
    }
    std::error_code ignored;
    if (typed.find('/') != std::string_view::npos || typed.ends_with(".profile") ||
        (!typed.empty() && fs::exists(folder / typed, ignored))) {
      return OfText(Read(folder / typed));
    }
    throw std::invalid_argument(fmt::format(
        "there is no target '{}'; use {}, each with an optional -X.Y, or the path of a profile",
        typed, fmt::join(names, ", ")));
  }

  std::shared_ptr<const Profile> OfText(const ProfileText& text) {
    if (text.names.empty()) text.Fail(1, "it does not name its runtime; add `runtime NAME`");
    // A fault under a later release's heading must not wait until that one is asked for.
    if (!text.statements.empty() && text.statements.back().since > text.usual.value_or(Version()))
      Build(text, text.statements.back().since);
    return Build(text, text.usual.value_or(Version()));
  }

 private:
  ProfileText Read(const fs::path& path) {
    // This also ends a cycle.
    if (std::ssize(files_) == kMostFiles)
      throw std::invalid_argument("its files extend or include each other without end");
    const auto file = Buffer::Map(path);
    if (!file.ok() || (*file)->bytes().size() > kLargestProfile) {
      throw std::invalid_argument(
          fmt::format("cannot read the profile '{}': {}", path.string(),
                      file.ok() ? "it is over 16 MiB" : std::string(file.status().message())));
    }
    return {files_.emplace_back(*file)->bytes(), path.string()};
  }

  std::shared_ptr<const Profile> Cached(const ProfileText& text, Version release) {
    if (!text.is_builtin) return Build(text, release);
    static std::recursive_mutex mutex;
    static auto* const cache =
        new std::map<std::pair<const ProfileText*, Version>, std::shared_ptr<const Profile>>;
    const std::scoped_lock lock(mutex);
    std::shared_ptr<const Profile>& profile = (*cache)[{&text, release}];
    if (!profile) profile = Resolver().Build(text, release);
    return profile;
  }

  std::shared_ptr<const Profile> Build(const ProfileText& text, Version release) {
    const std::string_view name = text.names.front();
    if (++builds_ > 4 * kMostFiles) throw std::invalid_argument("it extends itself");
    if (text.usual && release < text.releases.front()) {
      throw std::invalid_argument(fmt::format("the oldest {} that is known is {}.{}", name,
                                              text.releases[0].major, text.releases[0].minor));
    }
    Profile profile;
    if (text.is_builtin) {
      constexpr std::array<std::string_view, 3> kRuntimes = {"onnxruntime", "tensorrt", "openvino"};
      profile.runtime =
          static_cast<Runtime>(std::ranges::find(kRuntimes, name) - kRuntimes.begin());
    }
    ApplyAll(text, release, profile);
    if (profile.max_opset == 0) text.Fail(1, "it does not say which opsets; add `opsets 11-17`");
    if (text.is_builtin || profile.runtime == Runtime::kOther) profile.version = release;
    profile.name = text.usual ? WithRelease(name, release) : name;
    if (text.usual && !std::ranges::binary_search(text.releases, release))
      profile.stand_in = WithRelease(name, *(std::ranges::lower_bound(text.releases, release) - 1));
    return std::make_shared<const Profile>(std::move(profile));
  }

  void ApplyAll(const ProfileText& text, Version release, Profile& profile) {
    for (const Statement& statement : text.statements) {
      if (statement.since > release) break;
      try {
        Apply(text, statement, release, profile);
      } catch (const std::invalid_argument& fault) {
        text.Fail(statement.line, fault.what());
      }
    }
  }

  void Apply(const ProfileText& text, const Statement& statement, Version release,
             Profile& profile) {
    // A path may hold spaces.
    const std::string other = fmt::format("{}", fmt::join(statement.words, " "));
    const fs::path folder = fs::path(text.where).parent_path();
    if (statement.keyword == "extends") {
      if (&statement != &text.statements.front())
        throw std::invalid_argument("`extends` must come before all that the profile states");
      profile = *Find(other, folder);
    } else if (statement.keyword == "kernels-of") {
      profile.kernels = Find(other, folder)->kernels;
    } else if (statement.keyword == "include") {
      const auto own = std::ranges::find(BuiltinTexts(), other + ".profile", &ProfileText::where);
      if (own != BuiltinTexts().end()) return ApplyAll(*own, release, profile);
      ApplyAll(Read(folder / other), release, profile);
    } else {
      ApplyStatement(statement, text, profile);
    }
  }

  std::vector<ProfileText> added_;
  std::vector<std::shared_ptr<const Buffer>> files_;
  int builds_ = 0;
};

template <typename Job>
absl::StatusOr<Target> AsTarget(Job job) {
  absl::StatusOr<Target> target =
      WithoutExceptions([&]() -> absl::StatusOr<Target> { return Target(job()); });
  return target.ok() ? target : absl::InvalidArgumentError(target.status().message());
}

}  // namespace

absl::StatusOr<Target> FindTarget(std::string_view text, const std::vector<std::string>& profiles) {
  return AsTarget([&] { return Resolver(profiles).Find(text); });
}

absl::StatusOr<Target> Target::Parse(std::string_view text) { return FindTarget(text, {}); }

absl::StatusOr<Target> Target::FromProfile(std::string_view profile) {
  return AsTarget([&] { return Resolver().OfText({profile, "the profile"}); });
}

std::vector<Target> KnownReleases() {
  std::vector<Target> targets;
  for (const ProfileText& text : BuiltinTexts()) {
    for (const Version release : text.names.empty() ? std::vector<Version>() : text.releases)
      targets.emplace_back(Resolver().Find(WithRelease(text.names.front(), release)));
  }
  return targets;
}

}  // namespace onnxmend
