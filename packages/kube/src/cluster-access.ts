/** A kubeconfig's `cluster`, with absolute paths. */
export interface ClusterEntry {
  server: string;
  "certificate-authority"?: string;
  "certificate-authority-data"?: string;
  "insecure-skip-tls-verify"?: boolean;
  "tls-server-name"?: string;
  "proxy-url"?: string;
}

/** A kubeconfig's `user`, with absolute paths. */
export interface UserEntry {
  token?: string;
  tokenFile?: string;
  username?: string;
  password?: string;
  "client-certificate"?: string;
  "client-certificate-data"?: string;
  "client-key"?: string;
  "client-key-data"?: string;
  as?: string;
  "as-uid"?: string;
  "as-groups"?: string[];
  "as-user-extra"?: Record<string, string[]>;
  exec?: {
    apiVersion?: string;
    command: string;
    env?: { name: string; value: string }[] | null;
    provideClusterInfo?: boolean;
    installHint?: string;
  };
  "auth-provider"?: { name: string };
}

/** Where an API server is, and who we are to it. */
export interface ClusterAccess {
  /** Where this came from, for error messages. */
  source: string;
  cluster: ClusterEntry;
  user: UserEntry;
  namespace: string;
}
