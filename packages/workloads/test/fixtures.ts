import { isExecutorError } from "@fnexec/core";

export const UID = "3f2b8c1e-7a4d-4e6b-9c05-1d2e3f4a5b6c";

export const resource = (name, spec = {}, metadata = {}) => ({
  metadata: { name, namespace: "default", uid: UID, resourceVersion: "4711", ...metadata },
  spec,
});

export const environment = (runtime = {}, spec = {}, metadata = {}) =>
  resource("node", { version: 3, runtime: { image: "node-env", ...runtime }, ...spec }, metadata);

/** The field by which `work` refuses a spec, or nothing if it accepts it. */
export function refusedField(work) {
  try {
    work();
    return undefined;
  } catch (error) {
    if (!isExecutorError(error, "invalid_spec")) throw error;
    return error.field;
  }
}
