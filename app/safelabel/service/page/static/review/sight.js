import { useLayoutEffect, useState } from "preact/hooks";

/**
 * Whether the user can have seen the row `id` when they acted: it had been painted, and for `pause`
 * milliseconds. An event's own time counts, since a busy page handles it late.
 */
export function useSight(id, pause) {
  const [painted, setPainted] = useState({});
  useLayoutEffect(() => {
    let timer;
    const frame = requestAnimationFrame(() => {
      const sighting = { id, from: performance.now() + pause };
      setPainted(sighting);
      timer = setTimeout(() => setPainted({ ...sighting, isSeen: true }), Math.ceil(pause) + 1);
    });
    return () => {
      cancelAnimationFrame(frame);
      clearTimeout(timer);
    };
  }, [id]);
  const isPainted = id !== undefined && painted.id === id;
  return {
    isSeen: isPainted && Boolean(painted.isSeen),
    sawBefore: (event) => isPainted && event.timeStamp >= painted.from,
  };
}
