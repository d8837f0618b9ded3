# Terms that add to any reward, as in +shaping.terms.near='{of:plate_to_slot,pays:potential,weight:-1}'
terms: {}
