// What the browser keeps between visits. Where storage is blocked, a choice lasts until the page is left.

export function kept(storage, name) {
  let value = null;
  const attempt = (use) => {
    try {
      use(window[storage], `textkin ${location.pathname} ${name}`);
    } catch {}
  };
  attempt((store, key) => (value = store.getItem(key)));
  return {
    get: () => value,
    set(next) {
      value = next;
      attempt((store, key) => (next ? store.setItem(key, next) : store.removeItem(key)));
    },
  };
}

export const language = kept("localStorage", "language");
export const theme = kept("localStorage", "theme");
export const apiKey = kept("sessionStorage", "key");
export const runningJobs = kept("sessionStorage", "jobs");
