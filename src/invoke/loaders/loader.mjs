// Loads a Node handler as Lambda's runtime does, and calls it for one event.
// The argument is the folder that holds the layers. When the handler is a script, its `node` imports
// this file before the program, and this file only watches.

import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import Module, { createRequire, isBuiltin } from "node:module";
import { connect } from "node:net";
import path from "node:path";
import { PassThrough } from "node:stream";
import { fileURLToPath, pathToFileURL } from "node:url";

import { STAND_INS, isMachines, isSdk, resolve } from "./hooks.mjs";
import { stepAt } from "./syntax.mjs";

/** @typedef {Error & { code?: string }} Failure */
/** @typedef {Record<string, string>} Headers */

const environment = process.env;
const { LAMBDA_TASK_ROOT: TASK = "", _HANDLER: HANDLER = "", LAMBDASEAL_ERROR_FILE: ERROR_FILE } = environment;
const [HOST, PORT] = (environment.AWS_LAMBDA_RUNTIME_API ?? "").split(":");
const [LAYERS] = ERROR_FILE ? ["/opt"] : process.argv.splice(2);
/** From nodejs24.x on, every handler is loaded by `import`, and none takes a callback. */
const IS_MODERN = Number.parseInt(process.versions.node) >= 24;
const STREAMING = Symbol.for("aws.lambda.runtime.handler.streaming");
const require = createRequire(import.meta.url);
/** @type {any} Its members for loading CommonJS have no public types. */
const commonJs = Module;

/** @type {string[]} */
const unsetVariables = [];
/** @type {string[]} */
const sdkCalls = [];
/** @type {Map<string, string>} Why each file could not load a native addon. */
const addonFailures = new Map();
/** The file that the handler should be in, once it has loaded without one. */
let fileWithoutHandler = "";

/**
 * Makes one request of the Runtime API.
 * @param {string} method
 * @param {string} resource
 * @param {string | Buffer} body
 * @returns {Promise<{ headers: Headers, body: string }>}
 */
async function request(method, resource, body = "") {
  const socket = connect(Number(PORT), HOST);
  socket.write(`${method} /2018-06-01/runtime/${resource} HTTP/1.0\r\n`);
  socket.write(`Content-Length: ${Buffer.byteLength(body)}\r\n\r\n`);
  socket.write(body);
  let reply = "";
  for await (const text of socket.setEncoding("utf8")) reply += text;
  const end = reply.indexOf("\r\n\r\n");
  const lines = reply.slice(0, end).split("\r\n");
  const headers = Object.fromEntries(lines.map((line) => line.split(": ")));
  return { headers, body: reply.slice(end + 4) };
}

/**
 * An error that the runtime itself reports.
 * @param {string} kind
 * @param {string} message
 * @param {Failure} [cause]
 * @returns {Failure}
 */
function fault(kind, message, cause) {
  const name = `Runtime.${kind}`;
  return Object.assign(new Error(message), { name, cause, stack: cause?.stack ?? `${name}: ${message}` });
}

/**
 * The places in a stack trace that are in the zip or its layers, innermost first.
 * @param {string} stack
 * @returns {{ file: string, line: number, column: number }[]}
 */
function shippedFrames(stack = "") {
  const frames = [...stack.matchAll(/^ +at (?:.*\(|async )?((?:file:\/\/)?\/.*):(\d+):(\d+)\)?$/gm)];
  return frames
    .map(([, at, line, column]) => ({ file: at.startsWith("/") ? at : fileURLToPath(at), line: +line, column: +column }))
    .filter(({ file }) => isShipped(file));
}

/** @type {(file: string) => boolean} */
const isShipped = (file) => [TASK, LAYERS].some((root) => file.startsWith(`${root}/`));

/**
 * Any class or function of the AWS SDK. Clients and commands can be made from it, and no request can.
 * @param {string} name
 * @returns {Function}
 */
function standIn(name) {
  return new Proxy(function () {}, {
    get(target, key, self) {
      if (key === "default") return self;
      const isOwn = typeof key === "symbol" || key in target || key === "then" || key === "__esModule";
      return isOwn ? Reflect.get(target, key) : standIn(`${name}.${key}`);
    },
    // Bundlers copy a module's own names, and reach the rest through its prototype.
    getPrototypeOf: () => new Proxy({}, { get: (_, key) => Reflect.get(standIn(name), key) }),
    construct: () => standIn(name),
    apply() {
      if (name.endsWith(".from")) return standIn(name.slice(0, -".from".length));
      // Such a run only looks for what else is missing, so it goes on as far as it can.
      if (STAND_INS.includes(name.split("/")[0]) && !name.startsWith("@aws-sdk/")) return standIn(name);
      sdkCalls.push(name);
      throw new Error(`${name} needs the AWS SDK, which Lambda has and the zip does not`);
    },
  });
}

/** @returns {void} */
function setUpModules() {
  Object.assign(globalThis, { [Symbol.for("lambdaseal.standIn")]: standIn });
  if (Module.registerHooks) Module.registerHooks({ resolve });
  else Module.register?.("./hooks.mjs", import.meta.url);

  // Node also looks in folders of its own installation.
  const lookUp = commonJs._resolveLookupPaths;
  /** @type {(name: string, parent: unknown) => string[] | null} */
  commonJs._resolveLookupPaths = (name, parent) => {
    /** @type {string[] | null} */
    const folders = lookUp.call(Module, name, parent);
    return folders && (name.startsWith(".") ? folders : folders.filter((one) => !isMachines(one)));
  };

  const load = commonJs._load;
  /** @type {(name: string, parent?: { filename: string }, ...rest: unknown[]) => unknown} */
  commonJs._load = (name, parent, ...rest) => {
    try {
      return load.call(Module, name, parent, ...rest);
    } catch (/** @type {any} */ error) {
      if (isSdk(name) && error?.message?.startsWith(`Cannot find module '${name}'`)) return standIn(name);
      if (parent && (name.endsWith(".node") || error?.code === "ERR_DLOPEN_FAILED")) {
        addonFailures.set(parent.filename, `${addonFailures.get(parent.filename) ?? ""}${error.message}\n`);
      }
      throw error;
    }
  };
}

/** @returns {void} */
function setUpStreaming() {
  const awslambda = {
    /** @type {(handler: Function) => Function} */
    streamifyResponse: (handler) => Object.assign(handler, { [STREAMING]: "response" }),
    HttpResponseStream: {
      /** @type {(stream: PassThrough, prelude: unknown) => PassThrough} */
      from(stream, prelude) {
        stream.write(JSON.stringify(prelude) + "\0".repeat(8));
        return stream;
      },
    },
  };
  Object.assign(globalThis, { awslambda });
}

/**
 * Notes the variables that the function's own code asks for and does not get. Dependencies ask
 * for many that nobody sets.
 * @returns {NodeJS.ProcessEnv}
 */
function watchedEnvironment() {
  /** @type {(name: string | symbol) => void} */
  const note = (name) => {
    if (typeof name === "symbol" || name in environment || process.env === environment) return;
    const [reader] = shippedFrames(new Error().stack?.split("\n")[3]);
    if (reader && !reader.file.includes("/node_modules/")) unsetVariables.push(name);
  };
  return new Proxy(environment, {
    get: (target, name) => (note(name), Reflect.get(target, name)),
    has: (target, name) => (note(name), Reflect.has(target, name)),
    set: (target, name, value) => Reflect.set(target, name, value),
  });
}

/**
 * Whether the nearest `package.json` makes the `.js` files of a folder ES modules.
 * @param {string} folder
 * @returns {boolean}
 */
function holdsModules(folder) {
  const manifest = path.join(folder, "package.json");
  if (existsSync(manifest)) return require(manifest).type === "module";
  return isShipped(folder) && holdsModules(path.dirname(folder));
}

/**
 * @param {string} folder
 * @param {string} name
 * @returns {Promise<{ file: string, module: any }>}
 */
async function loadModule(folder, name) {
  const stem = path.resolve(TASK, folder, name);
  const file = ["", ".js", ".mjs", ".cjs"].map((ending) => stem + ending).find(existsSync);
  if (!file) {
    const found = require.resolve(name, { paths: [TASK, path.dirname(stem)] });
    return { file: found, module: require(found) };
  }
  const isModule = file.endsWith(".mjs") || (file.endsWith(".js") && holdsModules(path.dirname(file)));
  return { file, module: await (IS_MODERN || isModule ? import(pathToFileURL(file).href) : require(file)) };
}

/** @returns {Promise<Function>} */
async function load() {
  const [name, ...members] = path.basename(HANDLER).split(".");
  if (members.length === 0 || HANDLER.includes("..")) throw fault("MalformedHandlerName", "Bad handler");
  // Where the system gives no /var/task and /opt, they are elsewhere.
  const folder = `${path.dirname(HANDLER)}/`.replace(/^\/var\/task\//, `${TASK}/`).replace(/^\/opt\//, `${LAYERS}/`);
  const { file, module } = await loadModule(folder, name).catch((error) => {
    if (error instanceof SyntaxError) throw fault("UserCodeSyntaxError", String(error), error);
    throw error?.code === "MODULE_NOT_FOUND" ? fault("ImportModuleError", String(error), error) : error;
  });
  /** @type {(object: any) => unknown} */
  const find = (object) => members.reduce((outer, key) => outer?.[key], object);
  const handler = find(module) || (IS_MODERN && find(module?.default));
  if (typeof handler !== "function") {
    fileWithoutHandler = file;
    throw fault("HandlerNotFound", `${HANDLER} is ${handler ? "not a function" : "undefined or not exported"}`);
  }
  if (IS_MODERN && handler.length >= 3 && !(STREAMING in handler)) {
    throw fault("CallbackHandlerDeprecated", `${HANDLER} takes a callback, which nodejs24.x and later refuse`);
  }
  return handler;
}

/**
 * Logs an error, and returns it in the form that Lambda's callers get.
 * @param {unknown} error
 * @returns {object}
 */
function describe(error) {
  const isError = error instanceof Error;
  const lines = (isError && error.stack?.split("\n")) || [];
  const trace = lines.filter((line) => !/^ +at .*(node:internal|\/(loader|hooks)\.mjs)/.test(line));
  console.error("ERROR", trace.join("\n") || error);
  const [errorType, errorMessage] = isError ? [error.name, error.message] : [typeof error, String(error)];
  return { errorType, errorMessage, trace };
}

/**
 * The facts from which lambdaseal decides whether Lambda would fail too.
 * @param {any} thrown
 * @returns {object}
 */
function diagnose(thrown) {
  const isFault = String(thrown?.name).startsWith("Runtime.");
  /** @type {Failure} */
  const error = (isFault && thrown.cause) || Object(thrown);
  const frames = shippedFrames(error.stack);
  // A package such as sharp tries several addons, and then throws an error of its own.
  const addons = frames[0]?.file.includes("/node_modules/") && addonFailures.get(frames[0].file);
  // `JSON.parse` throws a SyntaxError too, but not from inside the module loader.
  const isFromLoader = /^ +at .*node:/.test(/^ +at .*/m.exec(error.stack ?? "")?.[0] ?? "");
  const missing = /^Cannot find (?:module|package) '([^']+)'/.exec(error.message)?.[1];
  // Lambda's Node can be a later release of this version, whose own modules export more.
  const lacksExport = /^The requested module '([^']+)' does not provide/.exec(error.message)?.[1];

  let cause = "other";
  if (isFault && error === thrown) cause = "handler";
  else if (error instanceof SyntaxError && isFromLoader) cause = "syntax";
  else if (addons || error.code === "ERR_DLOPEN_FAILED" || missing?.endsWith(".node")) cause = "native";
  else if (/MODULE_NOT_FOUND|REQUIRE_ESM|DIR_IMPORT|PATH_NOT_EXPORTED/.test(`${error.code}`)) cause = "module";

  /** @type {(file: string) => string} */
  const source = (file) => (existsSync(file) && statSync(file).isFile() ? readFileSync(file, "utf8") : "");
  const steps = cause === "other" ? [] : frames.slice(addons ? 1 : 0).map(stepAt);
  // An `import()` leaves no frame. Only such an import can fail after code has asked for a variable.
  if (frames.length === 0 && unsetVariables.length > 0) steps.push("branch");
  return {
    cause,
    modules: missing ? [missing] : [],
    standard: isBuiltin(lacksExport ?? ""),
    messages: [String(error.message), addons || ""],
    steps,
    mentions_handler: source(fileWithoutHandler).split(/[^\w$]/).includes(path.extname(HANDLER).slice(1)),
    unset: unsetVariables,
    sdk_calls: sdkCalls,
    searched: missing?.startsWith("/") && !isShipped(missing) ? [missing] : [],
  };
}

/**
 * @param {Headers} headers
 * @returns {object}
 */
function context(headers) {
  return {
    awsRequestId: headers["lambda-runtime-aws-request-id"],
    invokedFunctionArn: headers["lambda-runtime-invoked-function-arn"],
    functionName: environment.AWS_LAMBDA_FUNCTION_NAME,
    functionVersion: environment.AWS_LAMBDA_FUNCTION_VERSION,
    memoryLimitInMB: environment.AWS_LAMBDA_FUNCTION_MEMORY_SIZE,
    logGroupName: environment.AWS_LAMBDA_LOG_GROUP_NAME,
    logStreamName: environment.AWS_LAMBDA_LOG_STREAM_NAME,
    callbackWaitsForEmptyEventLoop: true,
    getRemainingTimeInMillis: () => Number(headers["lambda-runtime-deadline-ms"]) - Date.now(),
  };
}

/**
 * @param {Function} handler
 * @param {unknown} event
 * @param {object} context
 * @returns {Promise<string | Buffer>}
 */
async function call(handler, event, context) {
  if (Reflect.get(handler, STREAMING) === "response") {
    const stream = Object.assign(new PassThrough(), { setContentType() {} });
    const [chunks] = await Promise.all([stream.toArray(), handler(event, stream, context)]);
    return Buffer.concat(chunks);
  }
  const response = await new Promise((succeed, fail) => {
    // A handler that has nothing left to do, and never answered, gives null.
    process.once("beforeExit", () => succeed(null));
    if (IS_MODERN) return succeed(handler(event, context));
    /** @type {(error: unknown, value: unknown) => void} */
    const done = (error, value) => (error ? fail(error) : succeed(value));
    const result = handler(event, { ...context, succeed, fail, done }, done);
    if (result?.then) succeed(result);
  });
  return JSON.stringify(response) ?? "null";
}

/** @type {(error: unknown) => string} */
const loadFailure = (error) => JSON.stringify({ ...describe(error), diagnosis: diagnose(error) });

/** @returns {Promise<void>} */
async function serve() {
  /** @type {(error: unknown) => Promise<unknown>} */
  let report = (error) => request("POST", "init/error", loadFailure(error));
  process.on("uncaughtException", (error) => report(error));
  try {
    const handler = await load();
    process.env = environment;
    Error.stackTraceLimit = 10;
    // Lets a promise that was rejected during the load surface as the load's error.
    await new Promise(setImmediate);
    const { headers, body } = await request("GET", "invocation/next");
    const invocation = `invocation/${headers["lambda-runtime-aws-request-id"]}`;
    const diagnosis = { sdk_calls: sdkCalls };
    report = (error) => request("POST", `${invocation}/error`, JSON.stringify({ ...describe(error), diagnosis }));
    environment._X_AMZN_TRACE_ID = headers["lambda-runtime-trace-id"];
    await request("POST", `${invocation}/response`, await call(handler, JSON.parse(body), context(headers)));
  } catch (error) {
    await report(error);
  }
}

// The whole chain of `require` calls is needed to tell whether one of them is conditional.
Error.stackTraceLimit = 200;
setUpModules();
setUpStreaming();
process.env = watchedEnvironment();
if (ERROR_FILE) process.on("uncaughtExceptionMonitor", (error) => writeFileSync(ERROR_FILE, loadFailure(error)));
else await serve();
