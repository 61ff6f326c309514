// ESLint's recommended rules, unchanged.

import js from "@eslint/js";

export default [js.configs.recommended];
