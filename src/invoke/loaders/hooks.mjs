// Resolves `import` as Lambda's Node does: through NODE_PATH too, and with the AWS SDK present.

import { existsSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import path from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

import { importedNames } from "./syntax.mjs";

const MAJOR = Number.parseInt(process.versions.node);
const TASK = process.env.LAMBDA_TASK_ROOT ?? "";
const NODE_PATH = (process.env.NODE_PATH ?? "").split(":").filter(Boolean);
/** The scopes of the runtime's other packages that get stand-ins in this run, such as `@smithy`. */
export const STAND_INS = (process.env.LAMBDASEAL_STAND_INS ?? "").split(" ").filter(Boolean);

/**
 * Whether a module gets a stand-in, as the SDK that this version's runtime has always does.
 * @param {string} specifier
 * @returns {boolean}
 */
export function isSdk(specifier) {
  if (STAND_INS.includes(specifier.split("/")[0])) return true;
  return MAJOR < 18 ? /^aws-sdk($|\/)/.test(specifier) : specifier.startsWith("@aws-sdk/");
}

/**
 * Whether a folder of packages belongs to this machine, and so would not be there on Lambda.
 * @param {string} folder
 * @returns {boolean}
 */
export function isMachines(folder) {
  if (NODE_PATH.includes(folder)) return false;
  return !folder.endsWith("/node_modules") || TASK.startsWith(folder.slice(0, -"node_modules".length));
}

/**
 * The `node_modules` folders that are searched from a folder.
 * @param {string} folder
 * @returns {string[]}
 */
function foldersAbove(folder) {
  const parent = path.dirname(folder);
  return [path.join(folder, "node_modules"), ...(parent === folder ? [] : foldersAbove(parent))];
}

/**
 * @param {string} name
 * @param {string} importer
 * @returns {Error}
 */
function notFound(name, importer) {
  const error = new Error(`Cannot find package '${name}' imported from ${importer}`);
  return Object.assign(error, { code: "ERR_MODULE_NOT_FOUND" });
}

/**
 * A module with a stand-in for each name that `importer` could be importing from it.
 * @param {string} specifier
 * @param {string} importer
 * @returns {string} A URL.
 */
function standInModule(specifier, importer) {
  const names = importedNames(importer, specifier);
  if (!names) throw notFound(specifier, importer);
  names.delete("then");
  const module = `globalThis[Symbol.for("lambdaseal.standIn")](${JSON.stringify(specifier)})`;
  const quoted = [...names].map((name) => JSON.stringify(name));
  const lines = quoted.map((name, i) => `const e${i} = sdk[${name}]; export { e${i} as ${name} };`);
  // `import()` calls a module's `then`, and so gives the stand-in itself, which has every name.
  lines.push("export const then = (resolve) => resolve(sdk);");
  return `data:text/javascript,${encodeURIComponent(`const sdk = ${module}; ${lines.join("")}`)}`;
}

/**
 * It never looks at what `next` returns, so it serves as a synchronous and an asynchronous hook.
 * @type {import("node:module").ResolveHookSync}
 */
export function resolve(specifier, context, next) {
  const name = /^(@[^/]+\/)?[^./#:][^/:]*(?=\/|$)/.exec(specifier)?.[0];
  const isImport = [...(context.conditions ?? [])].includes("import");
  if (!name || !isImport || isBuiltin(specifier) || !context.parentURL?.startsWith("file:")) {
    return next(specifier, context);
  }
  const importer = fileURLToPath(context.parentURL);
  /** @type {(folder: string) => boolean} */
  const hasIt = (folder) => existsSync(path.join(folder, name));
  const nearest = foldersAbove(path.dirname(importer)).find(hasIt);
  if (nearest && !isMachines(nearest)) return next(specifier, context);
  const shared = NODE_PATH.find(hasIt);
  // The task folder is on NODE_PATH too, and is the one entry that is not named `node_modules`.
  if (shared === TASK) return next(pathToFileURL(createRequire(importer).resolve(specifier)).href, context);
  if (shared) return next(specifier, { ...context, parentURL: pathToFileURL(shared).href });
  if (isSdk(specifier)) return { url: standInModule(specifier, importer), shortCircuit: true };
  if (!nearest) return next(specifier, context);
  throw notFound(name, importer);
}
