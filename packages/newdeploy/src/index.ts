export { newdeploy } from "./newdeploy.js";
export type { NewdeployOptions } from "./newdeploy.js";
