export { directSpecializer } from "./direct-specializer.js";
export type { DirectSpecializerOptions, FunctionSource } from "./direct-specializer.js";
