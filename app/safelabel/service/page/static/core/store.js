import { useLayoutEffect, useState } from "preact/hooks";

/** A value that lives outside any component. Those that `useStore` it follow its changes. */
export function createStore(initial) {
  const listeners = new Set();
  return {
    value: initial,
    listeners,
    set(value) {
      this.value = value;
      listeners.forEach((listener) => listener(value));
    },
  };
}

export function useStore(store) {
  const [, setSeen] = useState(store.value);
  useLayoutEffect(() => {
    store.listeners.add(setSeen);
    setSeen(store.value);
    return () => store.listeners.delete(setSeen);
  }, [store]);
  return store.value;
}
