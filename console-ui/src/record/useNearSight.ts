import type { RefObject } from "preact";
import { useEffect, useState } from "preact/hooks";

/** True from the moment that `element` first comes into sight, or close to it. */
export function useNearSight(element: RefObject<Element | null>): boolean {
  const [near, setNear] = useState(false);
  useEffect(() => {
    if (near || !element.current) return undefined;
    // Browsers without `scrollMargin` report the element only once it is in sight.
    const options = { rootMargin: "600px", scrollMargin: "600px" };
    const observer = new IntersectionObserver((seen) => setNear(seen.some((one) => one.isIntersecting)), options);
    observer.observe(element.current);
    return () => observer.disconnect();
  }, [near]);
  return near;
}
