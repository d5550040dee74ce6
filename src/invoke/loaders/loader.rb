# frozen_string_literal: true

# Loads a Ruby handler as Lambda's runtime does, and calls it for one event.
# The argument is the folder that holds the layers.

module Lambdaseal
  TASK = ENV.fetch("LAMBDA_TASK_ROOT") #: String
  LAYERS = ARGV.shift #: String
  API = "http://#{ENV.fetch("AWS_LAMBDA_RUNTIME_API")}/2018-06-01/runtime".freeze #: String
  UNSET = [] #: Array[String]
  # The runtime's gems that get a stand-in in this run.
  STAND_INS = ENV.fetch("LAMBDASEAL_STAND_INS", "").split.freeze #: Array[String]
  BRANCHES = %i[AND CASE CASE2 CASE3 IF OR RESBODY UNLESS UNTIL WHILE].freeze #: Array[Symbol]
  # Gems that come with Ruby, besides its default gems and those that it lists as bundled.
  BUNDLED = %w[debug matrix minitest net-ftp net-imap net-pop net-smtp power_assert prime racc rake
               rbs rexml rss test-unit typeprof].freeze #: Array[String]

  Context = Struct.new(
    :aws_request_id, :invoked_function_arn, :deadline_ms, :function_name, :function_version,
    :memory_limit_in_mb, :log_group_name, :log_stream_name, :identity, :client_context
  ) do
    #: () -> Integer
    def get_remaining_time_in_millis = [deadline_ms - (Time.now.to_f * 1000).to_i, 0].max
  end

  # Notes the variables that shipped code asks for and does not get.
  module WatchedEnvironment
    %i[[] fetch key? has_key? include?].each do |reader|
      define_method(reader) do |name, *rest, &block|
        UNSET << name if !assoc(name) && Lambdaseal.shipped?(caller_locations(1, 1).first.path)
        super(name, *rest, &block)
      end
    end
  end

  # Any class or object of a gem that Lambda has. Every constant and every call gives another.
  class StandIn < StandardError
    #: (Symbol) -> Class
    def self.const_missing(name) = const_set(name, Class.new(StandIn))

    #: (*untyped) -> void
    def initialize(*) = super()

    #: (Symbol, *untyped) -> StandIn
    def self.method_missing(name, *) = name.start_with?("to_") ? super : StandIn.new

    #: (Symbol, *untyped) -> StandIn
    def method_missing(name, *) = name.start_with?("to_") ? super : StandIn.new
  end

  # Lets a `require` of the runtime's gems succeed, so that those after it are checked too.
  module RequireStandIns
    private

    #: (String) -> bool
    def require(name)
      return super unless name.to_s.start_with?(*STAND_INS)

      Object.const_set(:Aws, Class.new(StandIn)) unless Object.const_defined?(:Aws)
      true
    end
  end

  class HandlerNotFound < StandardError; end

  class << self
    #: (String?) -> bool
    def shipped?(path)
      # The interpreter can be under /opt too.
      "#{path}/".start_with?("#{TASK}/", "#{LAYERS}/") && !path.start_with?(RbConfig::CONFIG["rubylibprefix"])
    end

    # Hides the gems and libraries that were installed on this machine.
    #: () -> void
    def set_up
      $stdout.sync = true
      own = RbConfig::CONFIG.values_at("sitedir", "vendordir", "sitearchdir", "vendorarchdir").compact
      $LOAD_PATH.reject! { |path| path.start_with?(*own) && !File.exist?("#{path}/rubygems.rb") }
      bundled = BUNDLED + (defined?(Gem::BUNDLED_GEMS) ? Gem::BUNDLED_GEMS::SINCE.keys : [])
      given = ENV.fetch("GEM_PATH").split(":")
      Gem.use_paths(Gem.default_dir, given + Gem.default_path)
      Gem::Specification.all = Gem::Specification.select do |gem|
        gem.default_gem? || bundled.include?(gem.name) || given.include?(gem.base_dir)
      end
      # Lambda's runtime has these loaded, and handlers rely on it.
      %w[json logger net/http].each { |library| require library }
      $LOAD_PATH.unshift(TASK)
      ENV.singleton_class.prepend(WatchedEnvironment)
      Object.prepend(RequireStandIns) if STAND_INS.any?
    end

    #: (String) -> Method
    def load_handler(handler)
      file, *owner, name = handler.split(".")
      raise HandlerNotFound, "#{handler} is not FILE.METHOD or FILE.CLASS.METHOD" if !name || owner[1]

      require file
      receiver = owner.empty? ? Object.new : Object.const_defined?(owner[0]) && Object.const_get(owner[0])
      raise HandlerNotFound, "#{handler} is not defined" unless receiver && receiver.respond_to?(name, true)

      receiver.method(name)
    end

    # Logs an error, and returns it in the form that Lambda's callers get.
    #: (Exception, String) -> Hash[Symbol, untyped]
    def describe(error, phase)
      stack = Array(error.backtrace).select { |frame| shipped?(frame) }
      $stderr.puts("#{error.class}: #{error.message.scrub}", stack)
      { errorMessage: error.message.scrub, errorType: "#{phase}<#{error.class}>", stackTrace: stack }
    end

    #: (Exception) -> String
    def cause(error)
      case error
      when HandlerNotFound then "handler"
      when SyntaxError then shipped?(error.path) ? "syntax" : "other"
      # The version of a default gem here need not be Lambda's.
      when Gem::LoadError then "other"
      when LoadError then error.message.start_with?("cannot load such file") ? "module" : "native"
      else "other"
      end
    end

    #: () -> bool
    def mentions_handler?
      file, *, name = ENV.fetch("_HANDLER").split(".")
      path = File.expand_path("#{file}.rb", TASK)
      File.file?(path) && File.read(path).scrub.split(/\W/).include?(name)
    end

    #: (untyped) -> Array[RubyVM::AbstractSyntaxTree::Node]
    def walk(node) = node.is_a?(RubyVM::AbstractSyntaxTree::Node) ? [node, *node.children.flat_map { walk(_1) }] : []

    # What the code does in a frame. `Step` in verdict/diagnosis.rs has the kinds.
    #: (Thread::Backtrace::Location) -> String
    def step_at(frame)
      nodes = walk(RubyVM::AbstractSyntaxTree.parse_file(frame.path))
      around = nodes.select { |node| frame.lineno.between?(node.first_lineno, node.last_lineno) }
      method = around.reverse.find { |node| %i[DEFN DEFS].include?(node.type) }
      may_have_returned = walk(method).any? { |node| node.type == :RETURN && node.first_lineno < frame.lineno }
      return "branch" if may_have_returned || around.any? { |node| BRANCHES.include?(node.type) }

      import = around.find { |node| node.type == :FCALL && node.children[0].start_with?("require") }
      return "call" unless import
      return "computed" unless import.children[1]&.children&.first&.type == :STR

      method ? "call" : "import"
    rescue SyntaxError
      "branch"
    end

    # The facts from which lambdaseal decides whether Lambda would fail too.
    #: (Exception, Array[String]) -> Hash[Symbol, untyped]
    def diagnose(error, paths_before)
      frames = Array(error.backtrace_locations).select { |at| shipped?(at.path) && File.file?(at.path) }
      missing = cause(error) == "module" ? [error.path].compact : []
      added = ($LOAD_PATH - paths_before).map(&:to_s) + missing.select { |path| path.start_with?("/") }
      {
        cause: cause(error),
        modules: missing,
        messages: [error.message.scrub],
        steps: cause(error) == "other" ? [] : frames.map { |frame| step_at(frame) },
        mentions_handler: mentions_handler?,
        unset: UNSET,
        searched: added.reject { |path| shipped?(path) || path.start_with?(*Gem.path) }
      }
    end

    #: (Net::HTTPResponse) -> Context
    def context(reply)
      Context.new(
        reply["lambda-runtime-aws-request-id"],
        reply["lambda-runtime-invoked-function-arn"],
        reply["lambda-runtime-deadline-ms"].to_i,
        *%w[FUNCTION_NAME FUNCTION_VERSION FUNCTION_MEMORY_SIZE LOG_GROUP_NAME LOG_STREAM_NAME]
          .map { |name| ENV.fetch("AWS_LAMBDA_#{name}") }
      )
    end

    # Makes one request of the Runtime API, past any proxy.
    #: (String, String, ?String?) -> Net::HTTPResponse
    def request(method, path, body = nil)
      url = URI("#{API}/#{path}")
      Net::HTTP.new(url.host, url.port, nil).send_request(method, url.path, body, "Content-Type" => "application/json")
    end

    #: (Method) -> void
    def call(handler)
      reply = request("GET", "invocation/next")
      ENV["_X_AMZN_TRACE_ID"] = reply["lambda-runtime-trace-id"]
      invocation = "invocation/#{reply["lambda-runtime-aws-request-id"]}"
      begin
        response = handler.call(event: JSON.parse(reply.body), context: context(reply))
        request("POST", "#{invocation}/response", response.respond_to?(:read) ? response.read : response.to_json)
      rescue StandardError, ScriptError => e
        request("POST", "#{invocation}/error", describe(e, "Function").to_json)
      end
    end

    #: () -> void
    def main
      set_up
      paths_before = $LOAD_PATH.dup
      begin
        handler = load_handler(ENV.fetch("_HANDLER"))
      rescue StandardError, ScriptError => e
        return request("POST", "init/error", describe(e, "Init").merge(diagnosis: diagnose(e, paths_before)).to_json)
      end
      call(handler)
    end
  end
end

Lambdaseal.main
