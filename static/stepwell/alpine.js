"use strict";
// Lets Unfold's Alpine.js and htmx work without `eval`. `alpineExpressions` comes from workflows/admin/assets.py.
(() => {
  Object.assign(htmx.config, { allowEval: false, allowScriptTags: false, includeIndicatorStyles: false });

  // What depends on a form's fields cannot be listed beforehand: JSON, and one of Alpine's own values or elements.
  function plain(code) {
    const [, name, written] = /^(\w+)( = __placeholder)?$/.exec(code) ?? [];
    if (name) return (scope) => (written ? (scope[name] = scope.__placeholder) : scope[name]);
    const [, reference] = /^\$refs\['(\w+)'\]$/.exec(code) ?? [];
    if (reference) return (scope) => scope.$refs[reference];
    try {
      JSON.parse(code);
    } catch {
      throw new Error(`The content security policy does not allow this Alpine expression: ${code}`);
    }
    return () => JSON.parse(code);
  }

  function compile(parameters, body) {
    const code = /__self\.result = (.*) \}; __self\.finished/s.exec(body)[1].trim().replace(/\s+/g, " ");
    if (alpineExpressions.has(code)) return alpineExpressions.get(code);
    const evaluate = plain(code);
    return async (self, scope) => Object.assign(self, { result: evaluate(scope), finished: true }).result;
  }

  // This is where Alpine looks for its compiler.
  Object.defineProperty(Object.getPrototypeOf(async () => {}), "constructor", { value: compile });
})();
