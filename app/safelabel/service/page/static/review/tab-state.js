import { useRef, useState } from "preact/hooks";

/** State that outlives a reload, and ends with the tab. A function is given the current value. */
export function useTabState(name, initial) {
  const key = `safelabel-${name}`;
  const [value, setValue] = useState(() => JSON.parse(sessionStorage.getItem(key)) ?? initial);
  const current = useRef(value);
  function store(next) {
    current.current = typeof next === "function" ? next(current.current) : next;
    sessionStorage.setItem(key, JSON.stringify(current.current));
    setValue(current.current);
  }
  return [value, store];
}
