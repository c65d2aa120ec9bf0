import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import axe from 'axe-core';
import { expect } from 'vitest';

export const PHONE = { viewport: { width: 360, height: 700 }, hasTouch: true };

export const isFocused = (locator) => locator.evaluate((element) => element === document.activeElement);

/** Presses Tab, or `key`, until the target has the focus. */
export async function tabTo(page, target, key = 'Tab') {
  await target.waitFor();
  for (let presses = 0; presses < 40 && !(await isFocused(target)); presses++) await page.keyboard.press(key);
  expect(await isFocused(target)).toBe(true);
}

/**
 * Asserts that axe finds nothing serious and that the page is no wider than its window. With
 * TEST_SCREENSHOTS set to a folder, it also leaves a picture there.
 */
export async function checkPage(page, name) {
  const folder = process.env.TEST_SCREENSHOTS?.trim();
  if (folder) {
    mkdirSync(folder, { recursive: true });
    await page.screenshot({ path: join(folder, `${name}.png`) });
  }
  if (!(await page.evaluate(() => 'axe' in window))) await page.evaluate(axe.source);
  // To preload, axe would fetch the style sheet and parse it in a way that the pages' policy forbids.
  const { violations } = await page.evaluate(() => window.axe.run({ preload: false, resultTypes: ['violations'] }));
  const serious = violations.filter(({ impact }) => impact === 'serious' || impact === 'critical');
  expect(serious.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${name}: ${id}: ${html}`))).toEqual([]);
  expect(await page.evaluate(() => document.documentElement.scrollWidth - innerWidth)).toBeLessThanOrEqual(0);
}
