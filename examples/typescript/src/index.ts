import { z } from "zod";

const Order = z.object({ quantity: z.number().int().positive(), unitCents: z.number().int() });

export async function handler(event: unknown): Promise<{ totalCents: number }> {
  const order = Order.parse(event);
  return { totalCents: order.quantity * order.unitCents };
}
