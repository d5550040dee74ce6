# frozen_string_literal: true

# Runs Bundler as if this machine were Lambda's platform.
#
#   bundle.rb install PLATFORM WORK        installs the bundle into WORK, from `vendor/cache` alone if it can
#   bundle.rb download PLATFORM WORK       does so with the gem servers too
#   bundle.rb export PLATFORM WORK OUT     copies what the function needs from there into OUT, and
#                                          writes a Gemfile and a lock file for those copies into WORK

step, platform, work, out = ARGV
environment = ENV.to_h
host = Gem::Platform.local
target = Gem::Platform.new(platform)
Gem::Platform.instance_variable_set(:@local, target)
Gem.platforms = [Gem::Platform::RUBY, target]

ENV.delete("BUNDLE_IGNORE_CONFIG")
require "bundler"
require "fileutils"

# The project's `.bundle/config` outranks the environment, so Bundler gets a copy with ours added.
without = Bundler.settings[:without] | %i[development test]
config = Bundler.app_config_path.join("config")
File.write(File.join(work, "config"), <<~YAML)
  #{config.file? ? config.read : "---"}
  BUNDLE_PATH: "#{work}"
  BUNDLE_PATH__SYSTEM: "false"
  BUNDLE_WITHOUT: "#{without.join(":")}"
  BUNDLE_FROZEN: "#{Bundler.default_lockfile.file?}"
  BUNDLE_DEPLOYMENT: "false"
  BUNDLE_VERSION: "system"
  BUNDLE_SILENCE_ROOT_WARNING: "true"
YAML
ENV["BUNDLE_APP_CONFIG"] = work
Bundler.reset!

def copy(from, to)
  FileUtils.mkdir_p(File.dirname(to))
  FileUtils.cp_r(from, to)
  FileUtils.rm_rf(File.join(to, ".git"))
end

# Copies a gem from any source into the layout in which `require` finds it without Bundler.
def export(spec, out)
  home = File.join(out, "gems", spec.full_name)
  from = spec.full_gem_path
  if from == Bundler.root.to_s
    spec.raw_require_paths.each { |path| copy(File.join(from, path), File.join(home, path)) if File.exist?(File.join(from, path)) }
  else
    copy(from, home)
  end
  FileUtils.mkdir_p(File.join(out, "specifications"))
  File.write(File.join(out, "specifications", "#{spec.full_name}.gemspec"), spec.to_ruby_for_cache)
  return unless spec.extensions.any? && File.directory?(spec.extension_dir)

  built = File.join(out, "extensions", Gem::Platform.local.to_s, Gem.extension_api_version, spec.full_name)
  copy(spec.extension_dir, built)
  # The compiler's working files name the folder that it ran in.
  [home, built].each do |dir|
    FileUtils.rm(Dir.glob("**/{Makefile,*.o,mkmf.log,gem_make.out}", base: dir).map { |file| File.join(dir, file) })
  end
end

# Writes a Gemfile that takes every gem from the exported copies, wherever it came from.
def write_gemfile(specs, work)
  source = "https://rubygems.org/"
  versions = specs.to_h { |spec| [spec.name, spec.version] }
  wanted = Bundler.definition.dependencies.select { |gem| versions.key?(gem.name) }.uniq(&:name).sort_by(&:name)
  gems = wanted.map do |gem|
    files = gem.autorequire ? ", require: #{gem.autorequire.inspect}" : ""
    "gem #{gem.name.inspect}, groups: #{gem.groups.inspect}#{files}"
  end
  File.write(File.join(work, "Gemfile"), ["source #{source.inspect}", *gems, ""].join("\n"))

  locked = specs.sort_by(&:name).flat_map do |spec|
    needs = spec.runtime_dependencies.sort_by(&:name).map { |gem| "    #{gem.to_lock}" }
    ["    #{spec.name} (#{spec.full_name.delete_prefix("#{spec.name}-")})", *needs]
  end
  lock = ["GEM", "  remote: #{source}", "  specs:", *locked, "", "PLATFORMS", "  #{Gem::Platform.local}", ""]
  lock += ["DEPENDENCIES", *wanted.map { |gem| "  #{gem.name}" }, "", "BUNDLED WITH", "   #{Bundler::VERSION}", ""]
  File.write(File.join(work, "Gemfile.lock"), lock.join("\n"))
end

if step != "export"
  Gem.pre_install do |installer|
    foreign = host.cpu != target.cpu || host.os != target.os
    next unless foreign && installer.spec.extensions.any?

    warn "#{installer.spec.full_name} has native code, which must be compiled on #{target}"
    exit!(1)
  end
  is_local = step == "install" && Bundler.default_lockfile.file? && Bundler.app_cache.exist?
  # Bundler itself would keep a frozen bundle to its `vendor/cache`, whatever that lacks.
  Bundler::Installer.singleton_class.prepend(Module.new do
    define_method(:install) { |root, definition, options| super(root, definition, options.merge("local" => is_local)) }
  end)
  require "bundler/friendly_errors"
  Bundler.with_friendly_errors do
    require "bundler/cli"
    Bundler::CLI.start(["install", "--quiet"], debug: true)
  rescue Bundler::GemNotFound
    raise unless is_local

    exec(environment, RbConfig.ruby, __FILE__, "download", platform, work, unsetenv_others: true)
  end
else
  specs = Bundler.load.specs.reject { |spec| spec.name == "bundler" || spec.default_gem? }
  specs.each { |spec| export(spec, out) }
  # `require "bundler/setup"` looks for a gem from git in its checkout.
  checkouts = specs.map(&:source).grep(Bundler::Source::Git).map(&:install_path).uniq
  checkouts.each { |dir| copy(dir, File.join(out, "bundler", "gems", dir.basename)) }
  write_gemfile(Bundler.load.specs.reject { |spec| spec.name == "bundler" }, work)
  puts "", without.join(":")
end
