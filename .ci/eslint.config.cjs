module.exports = [
  require('@eslint/js').configs.recommended,
  { languageOptions: { sourceType: 'commonjs', globals: { console: 'readonly', process: 'readonly' } } },
  // The type checker knows the browser's names.
  { files: ['src/**'], languageOptions: { sourceType: 'module' }, rules: { 'no-undef': 'off' } },
];
