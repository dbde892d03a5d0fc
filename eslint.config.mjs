import css from "@eslint/css";
import js from "@eslint/js";
import html from "@html-eslint/eslint-plugin";
import globals from "globals";

const htmlRules = ["no-duplicate-attrs", "no-duplicate-id", "no-obsolete-tags", "require-closing-tags"];

export default [
  { files: ["**/*.js", "**/*.mjs"], ...js.configs.recommended },
  { files: ["**/*.js"], languageOptions: { sourceType: "script", globals: globals.browser } },
  {
    // A page's scripts share their top-level names, which tsc checks across files.
    files: ["tools/views/page/**/*.js"],
    rules: { "no-undef": "off", "no-unused-vars": ["error", { vars: "local" }] },
  },
  {
    files: ["**/*.css"],
    language: "css/css",
    plugins: { css },
    rules: {
      ...css.configs.recommended.rules,
      "css/no-important": "off", // nothing else outranks a style that a script has set
      "css/no-invalid-properties": ["error", { allowUnknownVariables: true }],
    },
  },
  {
    files: ["**/*.html"],
    language: "html/html",
    plugins: { html },
    rules: Object.fromEntries(htmlRules.map((rule) => [`html/${rule}`, "error"])),
  },
];
