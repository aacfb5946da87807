export { container } from "./container.js";
export type { ContainerOptions } from "./container.js";
