import { useSignal, type Signal } from "@preact/signals";
import type { RefObject } from "preact";
import { useLayoutEffect } from "preact/hooks";

const AT_END_PX = 4;
const UPWARD_KEYS = ["ArrowUp", "PageUp", "Home"];

/** Keeps `screen` scrolled to its end while the signal is true. Scrolling up clears it, and reaching the end sets it. */
export function useFollowing(screen: RefObject<HTMLElement | null>): Signal<boolean> {
  const following = useSignal(true);
  useLayoutEffect(() => {
    const element = screen.current;
    if (!element?.firstElementChild) return undefined;
    const measure = () => ({ top: element.scrollTop, end: element.scrollHeight - element.clientHeight });
    let last = measure();
    const follow = () => {
      if (following.peek()) element.scrollTop = element.scrollHeight;
      last = measure();
      if (last.end === 0) following.value = true;
    };
    const leave = () => {
      if (element.scrollTop > 0) following.value = false;
    };
    const listening = new AbortController();
    const on = <Type extends keyof HTMLElementEventMap>(type: Type, act: (event: HTMLElementEventMap[Type]) => void) =>
      element.addEventListener(type, act, { passive: true, signal: listening.signal });
    on("scroll", () => {
      const now = measure();
      // Content that changes its height moves the position too, and that is not a person's scrolling.
      if (now.top < last.top && now.end === last.end && now.end - now.top > AT_END_PX) following.value = false;
      // The end may have moved on since the person reached it.
      const isAtEnd = [now.end, last.end].some((end) => Math.abs(end - now.top) <= AT_END_PX);
      if (now.top > last.top && isAtEnd) following.value = true;
      last = now;
    });
    on("wheel", (event) => event.deltaY < 0 && leave());
    on("keydown", ({ key, target }) => {
      if (target instanceof HTMLInputElement) return;
      if (UPWARD_KEYS.includes(key)) leave();
      // The browser would glide to where the end was, which fast output leaves behind.
      if (key === "End") following.value = true;
    });
    // What a person unfolds must not be pushed out of sight.
    on("click", (event) => (event.target as Element).closest("summary") && leave());
    const observer = new ResizeObserver(follow);
    observer.observe(element);
    observer.observe(element.firstElementChild);
    const unsubscribe = following.subscribe((isOn) => isOn && follow());
    return () => {
      listening.abort();
      observer.disconnect();
      unsubscribe();
    };
  }, []);
  return following;
}
