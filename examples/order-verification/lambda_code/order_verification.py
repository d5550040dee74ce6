"""Checks an order before it is accepted."""

MAX_QUANTITY = 100


def handler(event, context):
    problems = list(find_problems(event))
    return {"order_id": event.get("order_id"), "valid": not problems, "problems": problems}


def find_problems(order):
    if not order.get("order_id"):
        yield "order_id is missing"
    if not order.get("items"):
        yield "the order has no items"
    for item in order.get("items") or []:
        quantity = item.get("quantity")
        if type(quantity) is not int or not 1 <= quantity <= MAX_QUANTITY:
            yield f"{item.get('sku')}: quantity must be from 1 to {MAX_QUANTITY}"
