// The rules for scripts/lint, which lets this find the packages in build/tools.
const {configs} = require("@eslint/js");
const globals = require("globals");

module.exports = [
	configs.recommended,
	{rules: {"eqeqeq": "error", "no-var": "error", "prefer-const": "error", "no-shadow": "error"}},
	{files: ["lib/**"], languageOptions: {globals: globals.browser}},
	{files: ["scripts/**", "tests/**"], languageOptions: {sourceType: "commonjs", globals: {...globals.node, ...globals.browser}}},
];
