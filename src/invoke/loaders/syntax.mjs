// Answers questions about a function's JavaScript, with the parser that is built into Node.

import { readFileSync } from "node:fs";

/** @typedef {{ type: string, start: number, end: number, [member: string]: any }} Syntax */
/** @typedef {"import" | "call" | "branch" | "computed"} Step */

const BRANCHES = /^(If|Switch|While|For|ForIn|ForOf)Statement$|^(Conditional|Logical)Expression$|^CatchClause$/;

/** @type {any} */
let acorn;
/** @type {Map<string, Syntax | undefined>} */
const trees = new Map();

/**
 * Node has acorn for its own use, and shows its source only through an old, private call.
 * @returns {any}
 */
function loadParser() {
  const exports = {};
  const source = Reflect.get(process, "binding")("natives")["internal/deps/acorn/acorn/dist/acorn"];
  new Function("exports", "module", source)(exports, {});
  return exports;
}

/**
 * @param {string} file
 * @returns {Syntax | undefined} Nothing if the file cannot be parsed, which callers take as a doubt.
 */
function parse(file) {
  if (trees.has(file)) return trees.get(file);
  trees.set(file, undefined);
  for (const sourceType of ["module", "script"]) {
    try {
      acorn ??= loadParser();
      const options = { ecmaVersion: "latest", sourceType, locations: true, allowReturnOutsideFunction: true };
      trees.set(file, acorn.parse(readFileSync(file, "utf8"), options));
      break;
    } catch {
      // CommonJS allows what a module does not, so the other type may fit.
    }
  }
  return trees.get(file);
}

/** @type {(node: Syntax) => Syntax[]} */
const children = (node) => Object.values(node).flat().filter((child) => typeof child?.type === "string");

/**
 * Every node under this one.
 * @param {Syntax} root
 * @returns {Generator<Syntax>}
 */
function* walk(root) {
  const waiting = [root];
  for (let node = waiting.pop(); node; node = waiting.pop()) {
    yield node;
    for (const child of children(node)) waiting.push(child);
  }
}

/** @type {(node: Syntax) => string} The text of `a` or of `"a"`. */
const nameOf = (node) => node.name ?? node.value;

/**
 * The names that a file may take from a module that it imports.
 * @param {string} file
 * @param {string} specifier
 * @returns {Set<string> | undefined} Nothing if the file does not tell, as with `export *`.
 */
export function importedNames(file, specifier) {
  const tree = parse(file);
  if (!tree) return undefined;
  const names = new Set(["default"]);
  for (const statement of tree.body) {
    if (statement.source?.value !== specifier) continue;
    if (statement.type === "ExportAllDeclaration" && !statement.exported) return undefined;
    for (const { type, imported, local } of statement.specifiers ?? []) {
      if (type === "ImportSpecifier") names.add(nameOf(imported));
      if (type === "ExportSpecifier") names.add(nameOf(local));
      if (type !== "ImportNamespaceSpecifier") continue;
      // Any member that the file reads from anything may be one of this module's.
      for (const node of walk(tree)) {
        const name = nameOf(node.property ?? node.key ?? {});
        if (typeof name === "string") names.add(name);
      }
    }
  }
  return names;
}

/**
 * What the code does at a place in a stack trace. `Step` in verdict/diagnosis.rs has the kinds.
 * @param {{ file: string, line: number, column: number }} frame
 * @returns {Step}
 */
export function stepAt({ file, line, column }) {
  /** @type {(at: { line: number, column: number }) => number} Below zero if `at` comes first. */
  const order = (at) => at.line - line || at.column - (column - 1);
  /** @type {(node: Syntax) => boolean} */
  const covers = (node) => order(node.loc.start) <= 0 && order(node.loc.end) > 0;
  /** @type {Syntax[]} From the innermost node to the whole file. */
  const path = [];
  for (let node = parse(file); node; node = children(node).find(covers)) path.unshift(node);
  // The frame of a function that waits points at `await`, and not at what it waits for.
  if (path[0]?.type === "AwaitExpression") path.unshift(path[0].argument);

  const call = path.find(({ type }) => /^(Call|New|Import)Expression$/.test(type));
  if (!call || path.some(({ type }) => BRANCHES.test(type))) return "branch";
  const inFunction = path.find(({ type }) => type.includes("Function"));
  for (const node of inFunction ? walk(inFunction) : []) {
    if (node.type === "ReturnStatement" && node.end <= call.start) return "branch";
  }
  if (call.type !== "ImportExpression" && !/^_*require\d*$/.test(call.callee.name)) return "call";
  if ((call.source ?? call.arguments[0])?.type !== "Literal") return "computed";
  return inFunction ? "call" : "import";
}
